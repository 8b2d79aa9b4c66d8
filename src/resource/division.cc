#include "resource/division.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace muster::resource {
namespace {

using CpuSets = std::vector<CpuSet>;

/// Cuts a row of cores or threads into runs. Nothing if a run has fewer CPUs than its weight.
std::optional<CpuSets> cut_into_runs(const CpuSets& units, std::span<const std::uint32_t> weights) {
  const std::size_t total = std::accumulate(weights.begin(), weights.end(), std::size_t{0});
  CpuSets runs;
  std::size_t next = 0;
  std::size_t passed = 0;
  for (const std::uint32_t weight : weights) {
    CpuSet& run = runs.emplace_back();
    passed += weight;
    for (; next < passed * units.size() / total; ++next) add_to(run, units[next]);
    if (run.size() < weight) return std::nullopt;
  }
  return runs;
}

/// Gives each of `count` ranks at least `least` cores, keeping to the first of `levels` at which
/// that is possible, and then to the levels below.
void divide_evenly(const Topology& topology, std::size_t count, std::size_t least,
                   std::span<const Level> levels, CpuSets& sets) {
  if (count == 0) return;
  if (count == 1 || levels.empty()) {
    const std::vector<std::uint32_t> weights(count, 1);
    for (CpuSet& run : cut_into_runs(topology.parts(Level::kCore), weights).value_or(CpuSets{}))
      sets.push_back(std::move(run));
    return;
  }
  struct Part {
    Topology topology;
    std::size_t ranks = 0;
  };
  std::vector<Part> parts;
  std::size_t room = 0;
  for (const CpuSet& cpus : topology.parts(levels.front())) {
    parts.push_back({topology.within(cpus)});
    room += parts.back().topology.cores.size() / least;
  }
  // With fewer ranks than parts, some parts would stand idle.
  if (room < count || count < parts.size())
    return divide_evenly(topology, count, least, levels.subspan(1), sets);
  for (std::size_t i = 0; i < count; ++i) {
    ++std::ranges::max_element(parts, {}, [](const Part& part) {
        return static_cast<double>(part.topology.cores.size()) /
               static_cast<double>(part.ranks + 1);
      })->ranks;
  }
  for (const Part& part : parts)
    divide_evenly(part.topology, part.ranks, least, levels.subspan(1), sets);
}

}  // namespace

std::optional<CpuSets> divide(const Topology& topology, std::span<const std::uint32_t> promised) {
  constexpr std::array kLevels{Level::kSocket, Level::kNuma, Level::kL3Cache, Level::kL2Cache};
  if (promised.empty()) return CpuSets{};
  if (promised.size() > topology.cores.size()) return std::nullopt;
  if (std::ranges::min(promised) == std::ranges::max(promised)) {
    CpuSets sets;
    divide_evenly(topology, promised.size(), topology.cores.size() / promised.size(), kLevels,
                  sets);
    if (std::ranges::all_of(sets, [&](const CpuSet& set) { return set.size() >= promised[0]; }))
      return sets;
  }
  auto sets = cut_into_runs(topology.parts(Level::kCore), promised);
  return sets ? sets : cut_into_runs(topology.parts(Level::kThread), promised);
}

}  // namespace muster::resource
