#include "controller/state/nodes.h"

#include <fmt/core.h>

#include <algorithm>

#include "resource/gpus.h"

namespace muster::controller {

using resource::Amounts;

void Nodes::configure() {
  std::map<std::string, Node> known;
  for (Node& node : std::exchange(nodes_, {})) known[node.config.name] = node;
  ids_.clear();
  sets_.clear();
  last_set_ = {};
  const auto add = [&](const config::NodeConfig& config) {
    if (!ids_.emplace(config.name, id_at<NodeId>(nodes_.size())).second) return;
    nodes_.emplace_back(std::move(known[config.name])).config = config;
  };
  for (const config::NodeConfig& node : config_.nodes) add(node);
  // A node that was removed from the file while it had jobs stays, with no CPUs, until they have
  // gone.
  for (const auto& [id, job] : state_.live_jobs()) {
    for (const model::NodeAllocation& part : job.attempt().allocation)
      add({part.node, {.cpus = 0}});
  }

  scheduler_ = {config_.policy, nodes_.size()};
  for (const auto& [id, user] : state_.users.all()) {
    for (const schedule::Group& group : config_.policy.groups) {
      if (group.member_shares.contains(user.name)) scheduler_.accounts.enrol(user, group.name);
    }
  }
  for (const auto& [key, used] : state_.usage.all()) {
    const std::string heir = config_.policy.heir_of(state_.user_info(used.user), used.group);
    scheduler_.accounts.enrol(state_.user_info(used.user), heir);
    scheduler_.accounts.charge(heir, used.user, used.for_fair_share);
    scheduler_.accounts.spend(heir, used.month, used.billed_seconds);
  }
  for (const auto& [id, job] : state_.live_jobs()) {
    if (holds_nodes(job.state)) occupy(job);
  }
  for (std::size_t i = 0; i < nodes_.size(); ++i) refresh(id_at<NodeId>(i));
}

void Nodes::occupy(const model::Job& job) {
  const model::Attempt& attempt = job.attempt();
  const schedule::UserInfo user = state_.user_info(job.user);
  schedule::Machine::RunningJob running{
      .until = schedule::end_of(*attempt.started, job.time_limit().value_or(schedule::kNoLimit)),
      .account = scheduler_.accounts.open(user, config_.policy.heir_of(user, attempt.group),
                                          job.spec().queue, job.spec().qos),
      .since = *attempt.started,
      .excludes_other_users = job.spec().first().excludes_other_users,
      .licences = job.spec().licences};
  // A suspension runs its course, whatever a reload has made of the job's queue.
  const schedule::QueuePolicy& queue = scheduler_.accounts.queue_of(running.account);
  running.is_background = queue.is_background || attempt.suspend_at;
  running.is_suspendable = queue.suspends || attempt.suspend_at;
  running.is_suspended = attempt.lends_cpus;
  running.suspend_at = attempt.suspend_at.value_or(kNever);
  running.rate = scheduler_.accounts.rate_of(running.account, resources_of(attempt));
  running.is_leaving = running.is_background &&
                       (attempt.preemption_deadline || job.state == model::JobState::kEnding);
  for (const model::NodeAllocation& part : attempt.allocation) {
    if (!part.is_released)
      running.placement.push_back({.node = *find(part.node),
                                   .tasks = part.tasks,
                                   .resources = part.resources,
                                   .borrows_cpus = part.borrows_cpus});
  }
  machine().occupy(job.id, std::move(running));
}

std::optional<NodeId> Nodes::find(const std::string& name) const {
  const auto found = ids_.find(name);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

Result<void> Nodes::check_exist(const Strings& names) const {
  for (const std::string& name : names) {
    if (!find(name))
      return fail({.cause = fmt::format("there is no node '{}'", name),
                   .remedy = "muster nodes lists them"});
  }
  return {};
}

void Nodes::refresh(NodeId id) {
  using Phase = PowerState::Phase;
  using State = schedule::Machine::State;
  const Phase phase = at(id).power.phase;
  State state = is_open(id) ? State::kOpen : State::kClosed;
  if (at(id).power.is_switched() && !record(id).drained_for && at(id).held_for.empty() &&
      machine().used(id).cpus == 0) {
    state = at(id).power.is_coming_on() ? State::kBooting : State::kAsleep;
  }
  if (phase == Phase::kOn && !record(id).drained_for) {
    // A node that is briefly away stays in the plans. Otherwise each restart of a daemon would let
    // long jobs into a wide job's backfill reservation.
    const bool is_expected =
        at(id).old_agent_for <= 0ms && record(id).hardware && !record(id).is_off && !is_down(id);
    if (!at(id).is_connected && is_expected && at(id).held_for.empty()) state = State::kAway;
    if (at(id).is_being_checked)
      state = machine().used(id).cpus == 0 ? State::kBooting : State::kAway;
  }
  machine().set_node(id, total(id), state, at(id).config.at, geometry_of(id));
}

bool Nodes::set_capabilities(NodeId id, const protocol::Capabilities& announced) {
  at(id).old_agent_for = 0ms;
  const auto lacks = protocol::missing_from(announced, protocol::agent_capabilities());
  if (std::exchange(at(id).lacks, lacks) == lacks) return false;
  sets_.clear();
  last_set_ = {};
  return true;
}

protocol::Capabilities Nodes::lacks_for(NodeId id, const model::JobSpec& spec) const {
  if (at(id).lacks.empty()) return {};
  protocol::Capabilities needed = protocol::needed_by(spec);
  std::erase_if(needed,
                [&](const auto& one) { return !protocol::has_capability(at(id).lacks, one); });
  return needed;
}

Result<void> Nodes::check_takes(NodeId id, std::string_view kind) const {
  if (!protocol::has_capability(at(id).lacks, kind)) return {};
  return fail({.cause = fmt::format("Muster on {} does not support '{}'", at(id).config.name, kind),
               .remedy = "ask an administrator to upgrade it",
               .kind = Error::Kind::kUnsupported});
}

void Nodes::drain(NodeId id, std::string reason, std::optional<UserId> by) {
  if (!by && record(id).drained_for) return;
  store::NodeRecord& edited = state_.edit_node(at(id).config.name);
  edited.drained_for = std::move(reason);
  edited.drained_by = by;
  refresh(id);
}

Strings Nodes::gpu_types(NodeId id) const {
  const config::NodeConfig& config = at(id).config;
  Strings types = state_.node(config.name).gpu_types;
  types.resize(
      config.declared.gpus.value_or(state_.node(config.name).hardware.value_or(Amounts{}).gpus));
  for (std::size_t i = 0; i < std::min(types.size(), config.gpu_types.size()); ++i) {
    if (!config.gpu_types[i].empty()) types[i] = config.gpu_types[i];
  }
  return types;
}

Amounts Nodes::amounts_of(NodeId id, const Amounts& if_unknown) const {
  Amounts all = at(id).config.declared.or_else(record(id).hardware.value_or(if_unknown));
  for (const std::string& type : gpu_types(id))
    all += {.named = resource::gpu_amounts(type, 1).named};
  return all;
}

/// CPUs that are declared and not there lie on no socket. With no more CPUs than cores, the agent
/// offers one thread of each.
resource::Geometry Nodes::geometry_of(NodeId id) const {
  const auto& declared = at(id).config.declared.cpus;
  if (declared > record(id).hardware.value_or(Amounts{}).cpus) return {};
  resource::Geometry geometry = record(id).geometry;
  if (declared > 0U && *declared <= std::uint64_t{geometry.sockets} * geometry.cores_per_socket)
    geometry.threads_per_core = 1;
  return geometry;
}

Amounts Nodes::total(NodeId id) const {
  Amounts all = amounts_of(id, {});
  all.gpus = std::min<std::uint64_t>(all.gpus, at(id).most_gpus);
  return all;
}

bool Nodes::is_open(NodeId id) const {
  return at(id).is_connected && at(id).power.phase == PowerState::Phase::kOn &&
         at(id).stale.empty() && at(id).held_for.empty() && !record(id).drained_for;
}

bool Nodes::is_down(NodeId id) const {
  return !at(id).is_connected && at(id).absent_for >= config_.lost_after;
}

std::vector<protocol::NodeView> Nodes::views() const {
  std::vector<protocol::NodeView> views;
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const auto id = id_at<NodeId>(i);
    const store::NodeRecord& saved = record(id);
    protocol::NodeView view{.name = saved.name,
                            .state = machine().used(id).cpus == 0 ? "idle" : "busy",
                            .total = total(id),
                            .used = machine().used(id),
                            .features = at(id).config.features,
                            .unenforced = saved.unenforced,
                            .geometry = geometry_of(id),
                            .load = at(id).is_connected ? at(id).load : std::nullopt,
                            .version = at(id).old_agent_for > 0ms ? "0.1" : saved.version};
    view.used.cpus -= machine().lent_cpus(id);
    Strings reasons;
    if (const PowerState& power = at(id).power; power.is_switched()) {
      view.state = power.is_coming_on() ? "booting" : "off";
      if (!power.why.empty()) reasons.push_back(power.why);
    } else if (at(id).old_agent_for > 0ms) {
      view.state = "down";
      reasons.emplace_back("its agent is of Muster 0.1, and must be upgraded");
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
        if (at(id).is_heard_by_witnesses) reasons.emplace_back("other hosts still hear its jobs");
      }
    } else if (!is_open(id)) {
      view.state = saved.drained_for ? "drained" : "busy";
      if (!at(id).stale.empty()) reasons.emplace_back("ending a stale attempt");
    }
    if (saved.drained_for) reasons.push_back(*saved.drained_for);
    if (saved.reboot && !saved.reboot->has_begun && (!saved.drained_for || saved.drained_by))
      reasons.emplace_back("to be rebooted once it is idle");
    view.reason = join(reasons, "; ");
    views.push_back(std::move(view));
  }
  for (const schedule::QueuePolicy& one : config_.policy.queues) {
    for (const std::string& name : one.nodes) views[number(*find(name))].queues.push_back(one.name);
    if (!one.nodes.empty()) continue;
    for (protocol::NodeView& view : views) view.queues.push_back(one.name);
  }
  for (const auto& [job, running_job] : machine().running()) {
    for (const schedule::NodePlacement& share : running_job.placement)
      views[number(share.node)].jobs.push_back(job);
  }
  return views;
}

}  // namespace muster::controller
