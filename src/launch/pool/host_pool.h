#pragma once

#include <functional>
#include <map>
#include <optional>

#include "launch/bootstrap/calls.h"
#include "launch/plan.h"
#include "launch/pool/active_clock.h"
#include "launch/pool/group.h"
#include "launch/pool/roll_call.h"
#include "launch/torch.h"
#include "verdict/judge.h"
#include "wire/backlog.h"
#include "wire/downlinks.h"

namespace muster::launch {

/// A leader's hosts. The pool owns the key, the listener, the tickets and the links to shepherds,
/// so that its owner deals only in HostIds and messages.
///
/// A host enters in one of two ways. The roll call calls, retries and replaces the plan's hosts,
/// and the pool performs its effects. The hosts of a group arrive by themselves, and are numbered
/// after the plan's.
class HostPool {
 public:
  using AbsentHosts = std::vector<verdict::AbsentHost>;

  /// Handlers are called on the event loop. Those that are left out do nothing.
  struct Handlers {
    /// The roll call has chosen `hosts`.
    std::function<void(const std::vector<HostId>& hosts, const AbsentHosts& passed_over)>
        on_complete = [](const auto&, const auto&) {};

    /// The roll call has given up.
    std::function<void(const AbsentHosts& absent)> on_failed = [](const auto&) {};

    std::function<void(HostId, wire::Message)> on_message = [](HostId, const auto&) {};

    /// `how` completes "n4 was lost: ...".
    std::function<void(HostId, const std::string& how)> on_lost = [](HostId, const auto&) {};

    /// A host that was asked for with `request_host` has joined, or has been given up.
    std::function<void(HostId, bool has_joined)> on_request_answered = [](HostId, bool) {};

    /// A host of a group has run its checks. It stays in the pool unless the owner dismisses it.
    std::function<void(HostId, GroupId, const std::optional<verdict::HostProblem>&)> on_arrived =
        [](HostId, GroupId, const auto&) {};
  };

  /// The roll call begins when the loop next runs, unless `plan` has no hosts. `plan` must outlive
  /// the pool.
  HostPool(os::EventLoop& loop, os::Children& children, const Plan& plan, const wire::Job& job,
           Handlers handlers);

  /// Hosts that are not in the pool are skipped.
  void send(std::span<const HostId> hosts, const wire::Message& message);
  void send(HostId host, const wire::Message& message) { send({&host, 1}, message); }

  /// After the roll call, asks for one of the plan's hosts that it did not choose.
  void request_host(HostId host);

  /// Asks again for one of the plan's hosts that was lost or given up.
  void retry_host(HostId host);

  /// Opens the port that shepherds dial. The pool does so by itself when it first needs to.
  Result<os::Addresses> listen() { return downlinks_.listen(); }

  /// Gives the ticket with which the hosts of `group` can join.
  Result<wire::Ticket> ticket_for(GroupId group);

  /// Ends the shepherd of a host that came with a group. Nothing more is heard of that host.
  void dismiss(HostId host);

  /// Dismisses every shepherd. Calls back when those that the pool started have gone, or have had
  /// long enough.
  void shut_down(std::function<void()> on_gone);

  const RollCall& roll_call() const { return roll_call_; }

  /// Empty unless the job runs with --torch.
  const std::optional<TorchHosts>& torch_hosts() const { return torch_hosts_; }

 private:
  std::optional<ShepherdId> shepherd_of(HostId host) const;
  void on_packet(ShepherdId from, const wire::Packet& packet);
  void on_called_host_message(ShepherdId from, const wire::Packet& packet, wire::Message message);
  void on_checked(ShepherdId from, const wire::Checked& checked);
  void send_to(ShepherdId shepherd, const wire::Packet& packet) {
    downlinks_.send({&shepherd, 1}, packet);
  }
  void acknowledge(ShepherdId from, const wire::Packet& packet);
  void on_group_host_message(ShepherdId from, GroupId group, wire::Message message);
  void on_call_ended(CallId call, std::optional<CallFailure> failure, const Strings& culprits);
  void advance_soon();
  void advance();
  void perform(const RollCall::Effect& effect);
  void send_dismissal(std::span<const ShepherdId> shepherds);
  Result<void> start(const RollCall::Call& call);
  AbsentHosts describe(std::span<const HostId> hosts) const;

  os::EventLoop& loop_;
  const Plan& plan_;
  Duration lost_after_;
  bool is_tree_;
  Handlers handlers_;
  RollCall roll_call_;
  std::optional<TorchHosts> torch_hosts_;
  ActiveClock clock_;
  wire::Tls tls_;
  wire::Downlinks downlinks_;
  std::optional<Calls> calls_;  ///< Empty if the plan has no hosts.
  std::map<ShepherdId, os::Addresses> addresses_;
  std::map<ShepherdId, wire::Backlog> backlogs_;  ///< Only in a tree.
  std::map<HostId, wire::Lost::How> losses_;
  std::map<ShepherdId, HostId> group_hosts_;
  std::map<HostId, ShepherdId> group_shepherds_;  ///< The inverse of `group_hosts_`.
  std::size_t host_count_;                        ///< The plan's, and all that have ever arrived.
  std::function<void()> on_gone_;                 ///< Set once the pool is shutting down.
  os::Subscription soon_;
  os::Subscription tick_;
  os::Subscription shutdown_timer_;
};

/// How long after a host is lost its work may start elsewhere. A shepherd that is cut off ends its
/// own processes, on a clock like the leader's, and they must be gone before new ones open the same
/// files.
Duration restart_margin(Duration lost_after);

}  // namespace muster::launch
