#pragma once

#include <span>

#include "base/error.h"
#include "resource/topology.h"

namespace muster::resource {

/// The CPUs that a map, a mask or a rank file names for one rank.
struct ListedCpus {
  Level unit = Level::kNone;  ///< What `numbers` count, from 0. kNone for the kernel's CPU numbers.
  std::vector<std::uint32_t> numbers;   ///< Rising. Empty for all.
  std::optional<std::uint32_t> socket;  ///< If set, they are counted within it.

  friend bool operator==(const ListedCpus&, const ListedCpus&) = default;
  MUSTER_FIELDS({1, unit}, {2, numbers}, {3, socket})
};

/// The NUMA nodes from which a rank takes its memory.
struct MemoryBinding {
  bool is_local = false;                           ///< Those of its own CPUs.
  bool may_overflow = false;                       ///< It takes from others once they are full.
  std::vector<std::vector<std::uint32_t>> listed;  ///< For each of a host's ranks in turn.
  MUSTER_FIELDS({1, is_local}, {2, may_overflow}, {3, listed})
};

/// How a host's ranks share its CPUs.
struct Binding {
  /// With nothing, they divide the CPUs in equal parts that follow cores, caches and NUMA nodes.
  std::optional<Level> to;
  Level across = Level::kNone;   ///< Deal the ranks out over the parts at this level,
  std::uint32_t ranks_each = 0;  ///< this many to each, or if 0 one at a time.
  std::uint32_t cpus_per_rank = 1;
  std::uint32_t threads_per_core = 0;  ///< How many of each core's threads to use. 0 for all.
  std::optional<ListedCpus> within;    ///< If set, no other CPUs are used.
  std::vector<ListedCpus> listed;      ///< If not empty, for each of a host's ranks in turn,
  bool is_listed_by_rank = false;      ///< or for each rank of the world.
  MemoryBinding memory;
  bool show = false;

  /// Whether the answer depends on the host, if it has up to so many ranks.
  bool needs_topology(std::uint32_t most_ranks) const;

  MUSTER_FIELDS({1, to}, {2, across}, {3, ranks_each}, {4, cpus_per_rank}, {5, show},
                {6, threads_per_core}, {7, within}, {8, listed}, {9, is_listed_by_rank},
                {10, memory})
};

struct LocalRank {
  std::uint32_t rank = 0;  ///< In its world.
  std::uint32_t cpus = 1;  ///< How many it was promised.
};

/// The part of the host that the binding lets ranks use. Fails if it names CPUs that are not there.
Result<Topology> usable_part(const Binding& binding, const Topology& host);

/// The CPUs of each of a host's ranks. A rank that is not to be bound gets none.
Result<std::vector<CpuSet>> bind_ranks(const Binding& binding, const Topology& host,
                                       std::span<const LocalRank> ranks);

/// The kernel's numbers of the NUMA nodes for a rank that has `cpus`. Empty for any.
std::vector<std::uint32_t> memory_nodes_for(const MemoryBinding& binding, const Topology& host,
                                            std::uint32_t local_rank, const CpuSet& cpus);

/// Says where `cpus` lie, in the form that PMIx compares to tell what two ranks share.
std::string locality_of(const Topology& host, const CpuSet& cpus);

}  // namespace muster::resource
