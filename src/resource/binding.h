#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/fields.h"

namespace muster::resource {

/// A level of a host's hardware topology.
enum class Level : std::uint8_t { kNone, kThread, kCore, kNuma, kSocket };

/// Takes the names that the MPI launchers use too: "hwthread", "package".
std::optional<Level> parse_level(std::string_view name);

using CpuSet = std::vector<std::uint32_t>;  ///< The kernel's numbers, in rising order.

/// The parts of a host that we may use, each with its CPUs.
struct Topology {
  std::vector<CpuSet> threads;
  std::vector<CpuSet> cores;
  std::vector<CpuSet> numa_nodes;
  std::vector<CpuSet> sockets;

  const std::vector<CpuSet>& at(Level level) const;
  MUSTER_FIELDS({1, threads}, {2, cores}, {3, numa_nodes}, {4, sockets})
};

/// How a host's ranks share its CPUs.
struct Binding {
  Level to = Level::kNone;
  Level across = Level::kNone;   ///< Deal the ranks out over the sockets or NUMA nodes,
  std::uint32_t ranks_each = 0;  ///< this many to each, or if 0 one at a time.
  std::uint32_t cpus_per_rank = 1;
  bool show = false;

  bool needs_topology() const { return to != Level::kNone || ranks_each != 0; }
  MUSTER_FIELDS({1, to}, {2, across}, {3, ranks_each}, {4, cpus_per_rank}, {5, show})
};

/// The CPUs for rank `index` of the `count` on a host. Empty if it is not to be bound.
CpuSet cpus_for(const Binding& binding, const Topology& topology, std::uint32_t index,
                std::uint32_t count);

}  // namespace muster::resource
