#include "resource/binding.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace muster::resource {
namespace {

bool overlap(const CpuSet& one, const CpuSet& other) {
  return std::ranges::find_first_of(one, other) != one.end();
}

/// Which of several parts of the host a rank goes to, and its offset among the ranks there.
struct Position {
  std::size_t part;
  std::size_t offset;
};

Position position_of(const Binding& binding, std::size_t parts, std::size_t index,
                     std::size_t count) {
  if (binding.across == Level::kNone) {
    // Neighbouring ranks talk most, so keep them together, in even shares.
    const std::size_t part = index * parts / count;
    return {part, index - (part * count + parts - 1) / parts};
  }
  const std::size_t each = std::max(binding.ranks_each, 1U);
  const std::size_t hand = index / each;
  return {hand % parts, hand / parts * each + index % each};
}

}  // namespace

std::optional<Level> parse_level(std::string_view name) {
  const std::string lower = lower_case(name);
  if (lower == "none") return Level::kNone;
  if (lower == "thread" || lower == "hwthread") return Level::kThread;
  if (lower == "core") return Level::kCore;
  if (lower == "numa") return Level::kNuma;
  if (lower == "socket" || lower == "package") return Level::kSocket;
  return std::nullopt;
}

const std::vector<CpuSet>& Topology::at(Level level) const {
  if (level == Level::kSocket) return sockets;
  if (level == Level::kNuma) return numa_nodes;
  return level == Level::kThread ? threads : cores;
}

CpuSet cpus_for(const Binding& binding, const Topology& topology, std::uint32_t index,
                std::uint32_t count) {
  if (binding.to == Level::kNone || topology.cores.empty()) return {};
  const bool is_wide = binding.to == Level::kNuma || binding.to == Level::kSocket;

  std::vector<CpuSet> units = topology.at(is_wide ? Level::kCore : binding.to);
  std::size_t offset = index;
  if (is_wide || binding.across != Level::kNone) {
    const auto& parts = topology.at(binding.across == Level::kNone ? binding.to : binding.across);
    const Position position = position_of(binding, parts.size(), index, count);
    // A rank that needs more than one part holds starts in its own and runs on into the next.
    const auto outside = std::stable_partition(units.begin(), units.end(), [&](const CpuSet& u) {
      return overlap(u, parts[position.part]);
    });
    if (outside - units.begin() >= binding.cpus_per_rank) units.erase(outside, units.end());
    offset = position.offset;
  }

  std::set<std::uint32_t> cpus;
  for (std::size_t i = 0; i < binding.cpus_per_rank; ++i) {
    const CpuSet& unit = units[(offset * binding.cpus_per_rank + i) % units.size()];
    for (const CpuSet& part : topology.at(binding.to)) {
      if (overlap(part, unit)) cpus.insert(part.begin(), part.end());
    }
  }
  return {cpus.begin(), cpus.end()};
}

}  // namespace muster::resource
