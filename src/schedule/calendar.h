#pragma once

#include <set>

#include "schedule/queue.h"

namespace muster::schedule {

/// Nodes that only some users may use for a time: a booking or, if none may, maintenance.
struct Reservation {
  std::string name;
  Instant from;
  Instant until;
  std::vector<NodeId> nodes;  ///< In order.
  std::set<UserId> users;
  bool is_for_everyone = false;

  bool admits(UserId user) const { return is_for_everyone || users.contains(user); }
  bool is_maintenance() const { return !is_for_everyone && users.empty(); }
};

/// Where a job may be placed if it is to hold its nodes until some moment.
struct Window {
  Instant until;
  std::optional<NodeSet> nodes;  ///< Empty for all.
};

/// Which nodes are open to whom, and when.
class Calendar {
 public:
  Calendar() = default;
  Calendar(std::size_t nodes, std::vector<Reservation> reservations, bool is_open_only_when_booked);

  /// The windows for a job that starts at `start`, best first: its owner's bookings, then any node,
  /// and last a booking with the job's limit cut to end with it.
  std::vector<Window> windows(const Demand& demand, UserId user, Instant start) const;

  /// The nodes that `user` may hold for all of this time. Empty for all.
  std::optional<NodeSet> open_nodes(UserId user, Instant from, Instant until) const;

  /// The starts, after `after` and in no order, at which a job's windows may change.
  std::vector<Instant> edges(const Demand& demand, UserId user, Instant after) const;

  /// When a reservation next begins or ends. kNever if none does.
  Instant next_change(Instant after) const;

  bool has_booking(UserId user) const;
  /// Whether the node is in maintenance for any of this time.
  bool has_maintenance(NodeId node, Instant from, Instant until) const;
  bool is_blank() const { return reservations_.empty() && !is_open_only_when_booked_; }

  /// In order of start.
  const std::vector<Reservation>& reservations() const { return reservations_; }

 private:
  std::size_t nodes_ = 0;
  std::vector<Reservation> reservations_;
  bool is_open_only_when_booked_ = false;
};

}  // namespace muster::schedule
