#pragma once

#include <span>

#include "resource/topology.h"

namespace muster::resource {

/// Divides all of the CPUs among ranks, in proportion to how many each was promised. A share is
/// whole cores, and lies within a socket, NUMA node or cache, unless that would leave a rank short.
/// Gives nothing if there are more ranks than cores, or too few CPUs for the promises.
std::optional<std::vector<CpuSet>> divide(const Topology& topology,
                                          std::span<const std::uint32_t> promised);

}  // namespace muster::resource
