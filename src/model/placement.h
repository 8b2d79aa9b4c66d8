#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/hosts.h"

namespace muster::model {

enum class Mapping : std::uint8_t {
  kBlock,       ///< Fill a host, then move to the next.
  kRoundRobin,  ///< One rank to each host in turn.
};

/// For each rank, the position of its host in `slots`, which says how many ranks each host takes.
/// Once all are full it starts over, so the excess is shared out in the same way.
std::vector<std::uint32_t> place(std::uint32_t ranks, std::span<const std::uint32_t> slots,
                                 Mapping mapping);

/// Each rank's host, said outright.
struct RankOrder {
  Strings hosts;                            ///< In order of their first rank.
  std::vector<std::uint32_t> host_of_rank;  ///< Positions in `hosts`. Further ranks start over.

  bool empty() const { return host_of_rank.empty(); }

  /// How many of so many ranks each host gets.
  std::vector<std::uint32_t> counts(std::uint32_t ranks) const;
};

/// Gives each entry in turn as many ranks as it has room for. Entries for one host that stand side
/// by side count as one.
RankOrder order_of(const Hosts& mentions, std::uint32_t cpus_per_rank = 1);

/// For each rank, the position of its host in `present`. A host that is not present is replaced by
/// one that would have had no rank. Gives nothing if there are too few of those.
std::optional<std::vector<std::uint32_t>> place(std::uint32_t ranks, const RankOrder& order,
                                                const Strings& present);

}  // namespace muster::model
