#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/fields.h"

namespace muster::resource {

/// A level of a host's hardware.
enum class Level : std::uint8_t { kNone, kThread, kCore, kL2Cache, kL3Cache, kNuma, kSocket };

/// Takes the names that the MPI launchers use too: "hwthread", "package", "l3cache".
std::optional<Level> parse_level(std::string_view name);

using CpuSet = std::vector<std::uint32_t>;  ///< The kernel's numbers, in rising order.

bool overlap(const CpuSet& one, const CpuSet& other);
bool has(const CpuSet& set, std::uint32_t cpu);
void add_to(CpuSet& set, const CpuSet& more);
void remove_from(CpuSet& set, const CpuSet& fewer);

/// A physical core, and the numbers of the parts that hold it.
struct Core {
  CpuSet cpus;
  std::uint32_t l2_cache = 0;
  std::uint32_t l3_cache = 0;
  std::uint32_t numa_node = 0;  ///< The kernel's number.
  std::uint32_t socket = 0;

  /// For a cache, a NUMA node or a socket.
  std::uint32_t part_at(Level level) const;

  friend bool operator==(const Core&, const Core&) = default;
  MUSTER_FIELDS({1, cpus}, {2, l2_cache}, {3, l3_cache}, {4, numa_node}, {5, socket})
};

/// What the scheduler knows of a node's topology. A count of 0 is not known.
struct Geometry {
  std::uint16_t sockets = 0;
  std::uint16_t cores_per_socket = 0;
  std::uint16_t threads_per_core = 0;

  friend auto operator<=>(const Geometry&, const Geometry&) = default;
  MUSTER_FIELDS({1, sockets}, {2, cores_per_socket}, {3, threads_per_core})
};

/// A host's CPUs, or some of them.
struct Topology {
  std::vector<Core> cores;  ///< Neighbours are side by side.

  /// One socket of `count` cores with a thread each, numbered from 0.
  static Topology flat(std::uint32_t count);

  CpuSet cpus() const;
  std::size_t cpu_count() const;
  Geometry geometry() const;

  /// The CPUs of each thread, core, cache, NUMA node or socket, in order.
  std::vector<CpuSet> parts(Level level) const;

  Topology within(const CpuSet& allowed) const;
  Topology with_threads_per_core(std::uint32_t most) const;
  Topology first_cpus(std::size_t count) const;

  friend bool operator==(const Topology&, const Topology&) = default;
  MUSTER_FIELDS({1, cores})
};

}  // namespace muster::resource
