// Draining, resuming and rebooting nodes.
#include <fmt/core.h>

#include "controller/cluster.h"

namespace muster::controller {
namespace {

constexpr std::size_t kMaxReasonBytes = 1024;

}  // namespace

Result<protocol::Done> Cluster::on(const Caller& caller, const protocol::MarkNodes& call,
                                   Instant now) {
  using Mark = protocol::MarkNodes::Mark;

  if (call.reason.size() > kMaxReasonBytes ||
      (call.mark == Mark::kDrained && call.reason.empty())) {
    return fail(
        {.cause = fmt::format("a drain needs a reason, of up to {} bytes", kMaxReasonBytes)});
  }
  if (auto known = nodes_.check_exist(call.nodes); !known) return fail(known.error());
  for (const std::string& name : call.nodes) {
    if (call.mark == Mark::kPoweredOff && nodes_.at(*nodes_.find(name)).is_connected) {
      return fail({.cause = fmt::format("the agent on {} is still connected", name),
                   .remedy = "if it has just gone off, try again once muster nodes shows it down"});
    }
    if (call.mark == Mark::kPoweredOff && nodes_.at(*nodes_.find(name)).is_heard_by_witnesses) {
      return fail({.cause = fmt::format("other hosts still hear the jobs on {}", name),
                   .remedy = "if it has just gone off, try again in a minute"});
    }
  }
  health_.before_marking(call, caller.user, now);
  for (const std::string& name : call.nodes) {
    const NodeId node = *nodes_.find(name);
    if (call.mark == Mark::kResumed) {
      reboots_.cancel(node);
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

Result<protocol::Done> Cluster::on(const Caller& caller, const protocol::RebootNodes& call,
                                   Instant now) {
  if (call.reason.size() > kMaxReasonBytes)
    return fail({.cause = fmt::format("a reason may have up to {} bytes", kMaxReasonBytes)});
  if (auto known = nodes_.check_exist(call.nodes); !known) return fail(known.error());
  for (const std::string& name : call.nodes) {
    if (config_.is_controller_host(name))
      return fail(
          {.cause = fmt::format("{} is a controller's host, which Muster never switches off", name),
           .remedy = "leave it out, and reboot it yourself"});
    if (!power_.can_switch(*nodes_.find(name)))
      return fail({.cause = fmt::format("Muster has no way to switch {} off and on", name),
                   .remedy = "in muster.toml, give it a bmc, or set command under [power]"});
  }
  for (const std::string& name : call.nodes)
    reboots_.order(*nodes_.find(name), {call.reason, call.drains, call.resumes});
  state_.log({.at = now,
              .topic = "admin",
              .nodes = call.nodes,
              .text = call.reason.empty() ? "to be rebooted" : "to be rebooted: " + call.reason,
              .by = caller.user});
  needs_pass_ = true;
  return protocol::Done{call.nodes.size()};
}

Result<protocol::Done> Cluster::on(const Caller& caller, const protocol::CancelReboots& call,
                                   Instant now) {
  if (auto known = nodes_.check_exist(call.nodes); !known) return fail(known.error());
  Strings spared;
  for (const std::string& name : call.nodes) {
    if (reboots_.cancel(*nodes_.find(name))) spared.push_back(name);
  }
  if (spared.empty()) return protocol::Done{};
  state_.log({.at = now,
              .topic = "admin",
              .nodes = spared,
              .text = "its reboot was cancelled",
              .by = caller.user});
  needs_pass_ = true;
  return protocol::Done{spared.size()};
}

}  // namespace muster::controller
