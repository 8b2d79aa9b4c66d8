#pragma once

#include "controller/state/nodes.h"

namespace muster::controller {

/// Finds whole nodes that nothing else has a claim on for some time.
class SlotFinder {
 public:
  /// The running jobs of `user`, and background jobs, are in nobody's way.
  SlotFinder(const Nodes& nodes, UserId user, Instant now);

  /// Those that are in working order go first, and then those under the fewest switches.
  std::optional<Strings> pick(std::span<const NodeId> candidates, std::size_t count, Instant from,
                              Instant until) const;

  /// The first start after `from`, and up to `latest`, for which `pick` succeeds.
  std::optional<Instant> next_free(std::span<const NodeId> candidates, std::size_t count,
                                   Instant from, Duration length, Instant latest) const;

  /// What is in the way, such as "at that time n[1-2] are booked".
  std::string describe_clash(std::span<const NodeId> candidates, Instant from, Instant until) const;

 private:
  struct Claim {
    Instant from;
    Instant until;
    std::string_view by;
  };

  const Claim* clash_on(NodeId node, Instant from, Instant until) const;

  const Nodes& nodes_;
  std::vector<std::vector<Claim>> claims_;  ///< For each node.
};

/// Such as "n[1-2] are booked, and n3 is in maintenance".
std::string describe_nodes(const std::map<std::string, Strings>& by_state);

}  // namespace muster::controller
