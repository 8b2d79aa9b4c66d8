// Draining and resuming nodes.
#include <fmt/core.h>

#include "controller/cluster.h"

namespace muster::controller {

Result<protocol::Done> Cluster::on(const Caller& caller, const protocol::MarkNodes& call,
                                   Instant now) {
  constexpr std::size_t kMaxReasonBytes = 1024;
  using Mark = protocol::MarkNodes::Mark;

  if (call.reason.size() > kMaxReasonBytes ||
      (call.mark == Mark::kDrained && call.reason.empty())) {
    return fail(
        {.cause = fmt::format("a drain needs a reason, of up to {} bytes", kMaxReasonBytes)});
  }
  for (const std::string& name : call.nodes) {
    const auto node = nodes_.find(name);
    if (!node)
      return fail({.cause = fmt::format("there is no node '{}'", name),
                   .remedy = "muster nodes lists them"});
    if (call.mark == Mark::kPoweredOff && nodes_.at(*node).is_connected) {
      return fail({.cause = fmt::format("the agent on {} is still connected", name),
                   .remedy = "if it has just gone off, try again once muster nodes shows it down"});
    }
  }
  health_.before_marking(call, caller.user, now);
  for (const std::string& name : call.nodes) {
    const NodeId node = *nodes_.find(name);
    if (call.mark == Mark::kResumed) {
      state_.edit_node(name).drained_for.reset();
      state_.edit_node(name).drained_by.reset();
      nodes_.refresh(node);
      power_.on_resumed(node, now);
    } else if (!call.reason.empty()) {
      nodes_.drain(node, call.reason, caller.user);
    }
    if (call.mark == Mark::kPoweredOff) {
      state_.edit_node(name).is_off = true;
      attempts_.give_up_on(node, name + " was powered off", now);
    }
  }
  needs_pass_ = true;
  return protocol::Done{call.nodes.size()};
}

}  // namespace muster::controller
