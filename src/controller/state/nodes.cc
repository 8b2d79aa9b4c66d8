#include "controller/state/nodes.h"

#include <fmt/core.h>

#include <algorithm>

namespace muster::controller {

using schedule::Resources;

Resources declared_or(const NodeConfig& node, const Resources& found) {
  return {node.cpus.value_or(found.cpus), node.memory_mib.value_or(found.memory_mib),
          node.gpus.value_or(found.gpus)};
}

void Nodes::configure() {
  std::map<std::string, Node> known;
  for (Node& node : std::exchange(nodes_, {})) known[node.config.name] = node;
  ids_.clear();
  sets_.clear();
  const auto add = [&](const NodeConfig& config) {
    if (!ids_.emplace(config.name, id_at<NodeId>(nodes_.size())).second) return;
    nodes_.emplace_back(std::move(known[config.name])).config = config;
  };
  for (const NodeConfig& node : config_.nodes) add(node);
  // One that was struck from the file while it had jobs stays, with no CPUs, until they have gone.
  for (const auto& [id, job] : books_.jobs()) {
    for (const store::Seat& seat : job.seats) add({.name = seat.node, .cpus = 0});
  }

  scheduler_ = {config_.policy, nodes_.size()};
  for (const auto& [key, used] : books_.usage.all())
    scheduler_.accounts.charge(config_.policy.heir_of(books_.person(used.user), used.group),
                               used.user, used.for_fair_share);
  for (const auto& [id, job] : books_.jobs()) {
    if (job.state != store::JobState::kRunning) continue;
    schedule::Machine::Holding holding{
        schedule::end_of(*job.started, job.request.time_limit.value_or(schedule::kNoLimit))};
    const schedule::Person person = books_.person(job.user);
    holding.account = scheduler_.accounts.open(person, config_.policy.heir_of(person, job.group),
                                               job.request.queue);
    holding.since = *job.started;
    holding.is_background = scheduler_.accounts.queue_of(holding.account).is_background;
    holding.is_leaving =
        holding.is_background && (job.gives_way_at || job.stop != store::Stop::kNone);
    for (const store::Seat& seat : job.seats) {
      if (!seat.is_released)
        holding.placement.push_back({*find(seat.node), seat.tasks, seat.resources});
    }
    machine().occupy(id, std::move(holding));
  }
  for (std::size_t i = 0; i < nodes_.size(); ++i) refresh(id_at<NodeId>(i));
}

std::optional<NodeId> Nodes::find(const std::string& name) const {
  const auto found = ids_.find(name);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

void Nodes::refresh(NodeId id) {
  using Phase = PowerState::Phase;
  using State = schedule::Machine::State;
  const Phase phase = at(id).power.phase;
  State state = is_open(id) ? State::kOpen : State::kClosed;
  if (phase >= Phase::kGoingOff && !record(id).drained_for && at(id).held_for.empty() &&
      machine().used(id).cpus == 0) {
    state = phase >= Phase::kGoingOn ? State::kBooting : State::kAsleep;
  }
  if (phase == Phase::kOn && !record(id).drained_for) {
    // Or each restart of a daemon would let long jobs into the slot that a wide one was promised.
    const bool is_expected = record(id).hardware && !record(id).is_off && !is_down(id);
    if (!at(id).is_connected && is_expected && at(id).held_for.empty()) state = State::kAway;
    if (at(id).is_being_checked)
      state = machine().used(id).cpus == 0 ? State::kBooting : State::kAway;
  }
  machine().set_node(id, total(id), state, at(id).config.at);
}

void Nodes::drain(NodeId id, std::string reason, std::optional<store::UserId> by) {
  if (!by && record(id).drained_for) return;
  store::NodeRecord& edited = books_.edit_node(at(id).config.name);
  edited.drained_for = std::move(reason);
  edited.drained_by = by;
  refresh(id);
}

Resources Nodes::total(NodeId id) const {
  Resources all = declared_or(at(id).config, record(id).hardware.value_or(Resources{}));
  all.gpus = std::min(all.gpus, at(id).most_gpus);
  return all;
}

bool Nodes::is_open(NodeId id) const {
  return at(id).is_connected && at(id).power.phase == PowerState::Phase::kOn &&
         at(id).stale.empty() && at(id).held_for.empty() && !record(id).drained_for;
}

bool Nodes::is_down(NodeId id) const {
  return !at(id).is_connected && at(id).absent_for >= config_.lost_after;
}

std::vector<client::NodeView> Nodes::views() const {
  std::vector<client::NodeView> views;
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const auto id = id_at<NodeId>(i);
    const store::NodeRecord& saved = record(id);
    client::NodeView view{.name = saved.name,
                          .state = machine().used(id).cpus == 0 ? "idle" : "busy",
                          .total = total(id),
                          .used = machine().used(id),
                          .features = at(id).config.features,
                          .unenforced = saved.unenforced};
    Strings reasons;
    if (const PowerState& power = at(id).power; power.phase >= PowerState::Phase::kGoingOff) {
      view.state = power.phase >= PowerState::Phase::kGoingOn ? "booting" : "off";
      if (!power.why.empty()) reasons.push_back(power.why);
    } else if (!at(id).is_connected && !power.trouble.empty()) {
      view.state = "down";
      reasons.push_back(power.trouble);
    } else if (!at(id).is_connected) {
      view.state = saved.is_off ? "off" : "down";
      if (!saved.is_off) {
        reasons.push_back(
            saved.hardware
                ? "its agent has not been heard for " +
                      format_duration(std::chrono::ceil<std::chrono::seconds>(at(id).absent_for))
                : "its agent has never connected");
      }
    } else if (!is_open(id)) {
      view.state = saved.drained_for ? "drained" : "busy";
      if (!at(id).stale.empty()) reasons.emplace_back("ending a stale attempt");
    }
    if (saved.drained_for) reasons.push_back(*saved.drained_for);
    view.reason = join(reasons, "; ");
    views.push_back(std::move(view));
  }
  for (const schedule::QueuePolicy& one : config_.policy.queues) {
    for (const std::string& name : one.nodes) views[number(*find(name))].queues.push_back(one.name);
    if (!one.nodes.empty()) continue;
    for (client::NodeView& view : views) view.queues.push_back(one.name);
  }
  for (const auto& [job, holding] : machine().running()) {
    for (const schedule::Share& share : holding.placement)
      views[number(share.node)].jobs.push_back(job);
  }
  return views;
}

}  // namespace muster::controller
