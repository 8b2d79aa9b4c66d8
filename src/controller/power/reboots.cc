#include "controller/power/reboots.h"

#include <algorithm>

namespace muster::controller {
namespace {

std::string drain_reason(const store::RebootOrder& order) {
  return order.reason.empty() ? "to be rebooted" : "to be rebooted: " + order.reason;
}

}  // namespace

void Reboots::configure() {
  ordered_.clear();
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const auto node = id_at<NodeId>(i);
    if (nodes_.record(node).reboot) ordered_.insert(node);
    if (!power_.can_switch(node)) cancel(node);
  }
}

void Reboots::order(NodeId node, store::RebootOrder order) {
  if (const auto& earlier = nodes_.record(node).reboot) {
    order.has_begun = earlier->has_begun;
    order.has_been_off = earlier->has_been_off;
    undrain(node);
  }
  state_.edit_node(nodes_.record(node).name).reboot = std::move(order);
  ordered_.insert(node);
  drain(node);
}

bool Reboots::cancel(NodeId node) {
  if (ordered_.erase(node) == 0) return false;
  undrain(node);
  state_.edit_node(nodes_.record(node).name).reboot.reset();
  return true;
}

/// An earlier drain keeps its reason.
void Reboots::drain(NodeId node) {
  const store::RebootOrder& order = *nodes_.record(node).reboot;
  if (order.drains || order.has_begun) nodes_.drain(node, drain_reason(order), std::nullopt);
}

void Reboots::undrain(NodeId node) {
  store::NodeRecord& record = state_.edit_node(nodes_.record(node).name);
  if (!record.drained_by && record.drained_for == drain_reason(*record.reboot))
    record.drained_for.reset();
  nodes_.refresh(node);
}

/// A node that is down, or drained and off, may have someone at work on it.
bool Reboots::is_ready_for_reboot(NodeId node) const {
  const Nodes::Node& one = nodes_.at(node);
  if (one.power.phase == PowerState::Phase::kOff) return !nodes_.record(node).drained_by;
  return one.is_connected && !power_.is_switching(node) && nodes_.machine().used(node).cpus == 0;
}

bool Reboots::is_back(NodeId node) const {
  const Nodes::Node& one = nodes_.at(node);
  return nodes_.record(node).reboot->has_been_off && one.is_connected &&
         one.power.phase == PowerState::Phase::kOn && one.held_for.empty();
}

/// Gives the command, and gives it again if a restart of the controller has lost it.
void Reboots::keep_going(NodeId node, Instant now) {
  const Nodes::Node& one = nodes_.at(node);
  const bool has_been_off = nodes_.record(node).reboot->has_been_off;
  if (one.power.phase == PowerState::Phase::kOff && !has_been_off) edit(node).has_been_off = true;
  // Where Power has given up, it has raised an alert.
  if (one.power.phase != PowerState::Phase::kOn || !one.power.trouble.empty()) return;
  if (one.is_connected ? !has_been_off : one.absent_for >= config_.power.boot_limit)
    power_.restart(node, "it is being rebooted", now);
}

void Reboots::finish(NodeId node, Instant now) {
  if (nodes_.record(node).reboot->resumes && nodes_.record(node).drained_by) {
    store::NodeRecord& record = state_.edit_node(nodes_.record(node).name);
    record.drained_for.reset();
    record.drained_by.reset();
  }
  cancel(node);
  state_.log({.at = now,
              .topic = "reboot",
              .nodes = {nodes_.record(node).name},
              .text = "rebooted as ordered, and its checks pass"});
}

bool Reboots::review(Instant now) {
  bool has_returned = false;
  std::size_t under_way = 0;
  for (const NodeId node : std::set(ordered_)) {
    if (is_back(node)) {
      finish(node, now);
      has_returned = true;
    } else if (nodes_.record(node).reboot->has_begun) {
      ++under_way;
    }
  }
  for (const NodeId node : ordered_) {
    const store::RebootOrder& order = *nodes_.record(node).reboot;
    if (!order.has_begun && under_way < config_.health.cap(nodes_.size()) &&
        is_ready_for_reboot(node)) {
      edit(node).has_begun = true;
      ++under_way;
    }
    // The drain that it had at first may have been undone since.
    if (!nodes_.record(node).drained_for) drain(node);
    if (order.has_begun) keep_going(node, now);
  }
  return has_returned;
}

}  // namespace muster::controller
