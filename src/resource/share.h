#pragma once

#include "resource/gpus.h"

/// The scheduler counts CPUs and GPUs. This decides which ones a job or a step gets on a node.
namespace muster::resource {

/// Particular CPUs and GPUs of a node.
struct Share {
  CpuSet cpus;
  GpuPositions gpus;

  Share& operator+=(const Share& more);
  Share& operator-=(const Share& fewer);
  friend bool operator==(const Share&, const Share&) = default;
  MUSTER_FIELDS({1, cpus}, {2, gpus})
};

/// What a node has, or what a job has of it.
struct Hardware {
  Topology topology;
  bool has_real_cpus = false;  ///< If not, they are only counted, and nothing is pinned to them.
  Gpus gpus;

  Hardware within(const Share& share) const;

  /// The CPUs to pin to. Empty for none.
  CpuSet real_cpus() const { return has_real_cpus ? topology.cpus() : CpuSet{}; }

  friend bool operator==(const Hardware&, const Hardware&) = default;
  MUSTER_FIELDS({1, topology}, {2, has_real_cpus}, {3, gpus})
};

/// Picks from what is not `taken`: whole cores first, within one NUMA node or socket if they fit,
/// and near the GPUs. With `sockets` above 1 it spreads the CPUs over that many instead. It gives
/// less than is `wanted` only if there is no more.
Share pick(const Hardware& hardware, const Share& taken, const Amounts& wanted,
           std::uint32_t sockets = 1);

}  // namespace muster::resource
