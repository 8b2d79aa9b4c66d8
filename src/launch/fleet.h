#pragma once

#include <chrono>
#include <functional>
#include <map>

#include "launch/bootstrap/calls.h"
#include "launch/plan.h"
#include "launch/roll_call.h"
#include "verdict/judge.h"
#include "wire/branches.h"

namespace muster::launch {

/// The leader's shepherds. It performs the roll call's effects, and afterwards lets its owner talk
/// to hosts with no thought of the tree or of retries.
class Fleet {
 public:
  using AbsentHosts = std::vector<verdict::AbsentHost>;

  struct Handlers {
    std::function<void(const std::vector<HostId>& hosts, const AbsentHosts& passed_over)>
        on_complete;
    std::function<void(const AbsentHosts& absent)> on_failed;
    std::function<void(HostId, wire::Message)> on_message;
    std::function<void(const RollCall::HostLost&, const std::string& how)> on_lost;
    std::function<void(HostId, bool came)> on_summoned;
  };

  /// The roll call begins when the loop next runs. `plan` must outlive the fleet.
  Fleet(os::EventLoop& loop, os::Children& children, const Plan& plan, const wire::Job& job,
        Handlers handlers);

  /// Hosts that are not in the tree are passed over.
  void send(std::span<const HostId> hosts, const wire::Message& message);
  void send(HostId host, const wire::Message& message) { send({&host, 1}, message); }

  void summon(HostId host);
  void forgive(HostId host) { roll_call_.forgive(host); }

  /// Sends every shepherd home, and calls back when they have gone, or have had long enough.
  void disband(std::function<void()> on_gone);

  const RollCall& roll_call() const { return roll_call_; }

 private:
  void on_packet(ShepherdId from, const wire::Packet& packet);
  void on_call_ended(CallId call, std::optional<CallFailure> failure, const Strings& culprits);
  void advance_soon();
  void advance();
  void perform(const RollCall::Effect& effect);
  Result<void> start(const RollCall::Call& call);
  AbsentHosts describe(std::span<const HostId> hosts) const;

  os::EventLoop& loop_;
  const Plan& plan_;
  Handlers handlers_;
  RollCall roll_call_;
  wire::Tls tls_;
  wire::Branches branches_;
  Calls calls_;
  std::map<ShepherdId, os::Addresses> addresses_;
  std::map<HostId, wire::Lost::How> losses_;
  std::chrono::steady_clock::time_point last_advance_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::duration elapsed_{};
  std::function<void()> on_gone_;
  os::Subscription soon_;
  os::Subscription tick_;
  os::Subscription parting_;
};

}  // namespace muster::launch
