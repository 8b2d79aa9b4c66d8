#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace muster::model {

enum class Mapping : std::uint8_t {
  kBlock,       ///< Fill a host, then move to the next.
  kRoundRobin,  ///< One rank to each host in turn.
};

/// For each rank, the position of its host in `slots`, which says how many ranks each host takes.
/// Once all are full it starts over, so the excess is shared out in the same way.
std::vector<std::uint32_t> place(std::uint32_t ranks, std::span<const std::uint32_t> slots,
                                 Mapping mapping);

}  // namespace muster::model
