#pragma once

#include "controller/auth/authorise.h"
#include "controller/state/nodes.h"

namespace muster::controller {

/// Takes, lists and ends bookings, and keeps the scheduler's calendar in step with them and with
/// the maintenance windows.
class Bookings {
 public:
  Bookings(const config::Config& config, ClusterState& state, Nodes& nodes, Instant now);

  /// Call whenever the nodes have been configured, or a user has been looked up.
  void publish();

  /// Takes no node from a running job, nor from a rescued one.
  Result<protocol::Booked> book(const Caller& caller, const protocol::Book& call, Instant now);
  Result<protocol::Done> cancel(const Caller& caller, model::BookingId id, Instant now);
  protocol::BookingList list(const Caller& caller, const protocol::ListBookings& call,
                             Instant now) const;

  /// The name of the booking that `user` means by a name or a number.
  Result<std::string> name_for(const std::string& text, UserId user) const;

  void note_use(const schedule::Decisions& decisions, Instant now);

  /// Ends those that are over or unused, and replaces failed nodes. Says whether any has changed.
  bool on_tick(Instant now);

 private:
  const model::Booking& at(model::BookingId id) const { return *state_.bookings.find(id); }
  Strings groups_of(UserId user) const;
  bool admits(const model::Booking& booking, UserId user) const;
  bool is_used_by(const model::Booking& booking, UserId user,
                  const schedule::Placement& placement) const;
  bool is_in_demand(const model::Booking& booking) const;
  bool may_book(const Caller& caller) const;
  std::optional<Duration> release_after() const;
  bool is_out_of_service(NodeId node) const;

  /// Such as "n3 is drained". Empty if all these nodes are in service.
  std::string describe_outages(const Strings& names) const;
  protocol::Booked reply_for(const model::Booking& booking) const;
  std::optional<double> node_hours_left(const Caller& caller, Instant now) const;
  Result<void> check_rules(const Caller& caller, const protocol::Book& call, std::size_t count,
                           Instant now) const;
  Result<std::vector<NodeId>> candidates_for(const Caller& caller,
                                             const protocol::Book& call) const;
  bool replace_failed_nodes(const model::Booking& booking, Instant now);
  void end(model::BookingId id, model::Booking::State state, Instant now);

  const config::Config& config_;
  ClusterState& state_;
  Nodes& nodes_;
  Instant awake_since_;  ///< Nobody could come to a booking while the controller was down.
  std::set<model::BookingId> held_;
};

}  // namespace muster::controller
