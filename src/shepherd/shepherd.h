#pragma once

#include <optional>

#include "os/children.h"
#include "os/signal_watch.h"
#include "shepherd/child_calls.h"
#include "shepherd/guard.h"
#include "shepherd/ranks.h"
#include "shepherd/tasks/tasks.h"
#include "shepherd/uplink.h"
#include "wire/backlog.h"
#include "wire/downlinks.h"

namespace muster::shepherd {

/// One host's part in a launch. It joins the tree, answers the roll call, relays for the shepherds
/// below it, and runs this host's ranks. If it loses the leader, it ends them. If it loses
/// another parent, it keeps them stopped until the leader has taken it in.
class Shepherd {
 public:
  Shepherd(const wire::Ticket& ticket, const wire::Ticket::Callee& callee);

  /// Returns when nothing of the job is left on this host.
  Result<void> run();

 private:
  void on_envelope(const wire::Envelope& envelope);
  void on_job(const wire::Job& job, bool asks_too_much);
  void acknowledge(const wire::Packet& packet);

  /// For a kind of message that only a later release knows.
  void pass_over(const wire::Packet& packet);
  void on_work(const wire::Packet& packet, const wire::Message& message);
  void on_received(wire::Received received);
  void tell_leader(const wire::Message& message);
  void start_guard();
  void answer_roll_call();
  void add_torch_offer(wire::Checked& answer);
  void on_parent_lost();
  void on_signal(int signal);
  void leave();

  ShepherdId self_;
  std::uint32_t given_slots_;
  std::optional<model::HostShare> share_;
  os::EventLoop loop_;
  os::Children children_;
  os::SignalWatch signals_;
  wire::Tls tls_;
  wire::Job job_;
  Context context_;
  Uplink uplink_;
  std::optional<wire::Downlinks> downlinks_;
  ChildCalls child_calls_;
  std::optional<HostCheck> check_;
  os::Listener reserved_port_;  ///< For rank 0 of a job with --torch, until the ranks start.
  wire::Backlog backlog_;       ///< Only in a tree.
  std::optional<Guard> guard_;
  std::optional<Ranks> ranks_;
  std::optional<Tasks> tasks_;  ///< In a farm, in place of the ranks.
  bool has_job_ = false;
  os::Subscription adrift_;
  Result<void> result_;
};

}  // namespace muster::shepherd
