#include "resource/topology.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"

namespace muster::resource {

std::optional<Level> parse_level(std::string_view name) {
  using enum Level;
  constexpr auto kNames =
      std::to_array<std::pair<std::string_view, Level>>({{"none", kNone},
                                                         {"thread hwthread", kThread},
                                                         {"core l1cache l1 cache1", kCore},
                                                         {"l2cache l2 cache2", kL2Cache},
                                                         {"l3cache l3 cache3 cache", kL3Cache},
                                                         {"numa", kNuma},
                                                         {"socket package", kSocket}});
  const std::string lower = lower_case(name);
  for (const auto& [names, level] : kNames) {
    if (std::ranges::count(words(names), lower) != 0) return level;
  }
  return std::nullopt;
}

bool has(const CpuSet& set, std::uint32_t cpu) { return std::ranges::binary_search(set, cpu); }

bool overlap(const CpuSet& one, const CpuSet& other) {
  return std::ranges::any_of(one, [&](std::uint32_t cpu) { return has(other, cpu); });
}

void add_to(CpuSet& set, const CpuSet& more) {
  CpuSet both;
  std::ranges::set_union(set, more, std::back_inserter(both));
  set = std::move(both);
}

void remove_from(CpuSet& set, const CpuSet& fewer) {
  std::erase_if(set, [&](std::uint32_t cpu) { return has(fewer, cpu); });
}

std::uint32_t Core::part_at(Level level) const {
  if (level == Level::kL2Cache) return l2_cache;
  if (level == Level::kL3Cache) return l3_cache;
  return level == Level::kNuma ? numa_node : socket;
}

Topology Topology::flat(std::uint32_t count) {
  Topology topology;
  for (std::uint32_t cpu = 0; cpu < count; ++cpu)
    topology.cores.push_back({.cpus = {cpu}, .l2_cache = cpu});
  return topology;
}

CpuSet Topology::cpus() const {
  CpuSet all;
  for (const Core& core : cores) all.insert(all.end(), core.cpus.begin(), core.cpus.end());
  std::ranges::sort(all);
  return all;
}

std::size_t Topology::cpu_count() const {
  std::size_t count = 0;
  for (const Core& core : cores) count += core.cpus.size();
  return count;
}

Geometry Topology::geometry() const {
  if (cores.empty()) return {};
  const std::size_t sockets = parts(Level::kSocket).size();
  std::size_t threads = 0;
  for (const Core& core : cores) threads = std::max(threads, core.cpus.size());
  return {static_cast<std::uint16_t>(sockets), static_cast<std::uint16_t>(cores.size() / sockets),
          static_cast<std::uint16_t>(threads)};
}

std::vector<CpuSet> Topology::parts(Level level) const {
  std::vector<CpuSet> found;
  std::map<std::uint32_t, std::size_t> positions;
  for (const Core& core : cores) {
    if (level == Level::kThread) {
      for (const std::uint32_t cpu : core.cpus) found.push_back({cpu});
    } else if (level == Level::kCore || level == Level::kNone) {
      found.push_back(core.cpus);
    } else {
      const auto [entry, is_new] = positions.try_emplace(core.part_at(level), found.size());
      if (is_new) found.emplace_back();
      add_to(found[entry->second], core.cpus);
    }
  }
  return found;
}

Topology Topology::within(const CpuSet& allowed) const {
  Topology part;
  for (Core core : cores) {
    std::erase_if(core.cpus, [&](std::uint32_t cpu) { return !has(allowed, cpu); });
    if (!core.cpus.empty()) part.cores.push_back(std::move(core));
  }
  return part;
}

Topology Topology::with_threads_per_core(std::uint32_t most) const {
  Topology part = *this;
  for (Core& core : part.cores) core.cpus.resize(std::min<std::size_t>(core.cpus.size(), most));
  return part;
}

Topology Topology::first_cpus(std::size_t count) const {
  // A node that is given no more CPUs than it has cores would otherwise leave whole sockets idle.
  const bool takes_one_each = count <= cores.size();
  Topology part;
  for (auto core = cores.begin(); core != cores.end() && count != 0; ++core) {
    CpuSet& kept = part.cores.emplace_back(*core).cpus;
    kept.resize(std::min<std::size_t>(kept.size(), takes_one_each ? 1 : count));
    count -= kept.size();
  }
  return part;
}

}  // namespace muster::resource
