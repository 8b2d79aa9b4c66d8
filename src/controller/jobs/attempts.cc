// The messages that the controller sends to an attempt's nodes. What they report is in reports.cc.
#include "controller/jobs/attempts.h"

#include <fmt/core.h>

#include "controller/jobs/mail.h"
#include "controller/jobs/requeue.h"
#include "controller/state/usage.h"
#include "model/checkpoint.h"
#include "model/spec_text.h"

namespace muster::controller {

namespace event = model::event;
using model::Job;
using model::JobState;
using model::StopReason;

std::optional<std::size_t> held_position(const Job& job, const std::string& node) {
  const model::Allocation& allocation = job.attempt().allocation;
  const auto part = std::ranges::find(allocation, node, &model::NodeAllocation::node);
  if (part == allocation.end() || part->is_released) return std::nullopt;
  return part - allocation.begin();
}

Attempts::Attempts(const config::Config& config, ClusterState& state, Nodes& nodes,
                   PendingJobs& pending)
    : config_(config), state_(state), nodes_(nodes), pending_(pending) {
  for (const auto& [id, job] : state_.live_jobs()) {
    if (!holds_nodes(job.state)) continue;
    track(job, job.attempt().allocation.size());
    if (job.attempt().preemption_deadline) being_preempted_.insert(id);
  }
  pending_.on_closed = [this](const Job& job) { drop_checkpoint(job); };
}

void Attempts::track(const Job& job, std::size_t node_count) {
  progress_[job.id].assign(node_count, {});
  if (job.spec().checkpoint) checkpointed_[job.id];
}

void Attempts::start(const schedule::Slot& slot, Instant now) {
  const Job& job = state_.live(slot.job);
  nodes_.scheduler().queue.remove(job.id);  // An earlier start of this pass may have put it back.
  event::Allocated allocated{.group = nodes_.group_of(job)};
  for (const schedule::NodePlacement& part : slot.placement)
    allocated.allocation.push_back({nodes_.at(part.node).config.name, part.tasks, part.resources,
                                    false, part.shares, false, part.borrows_cpus});
  // The script runs on a node of the first component.
  std::ranges::stable_sort(allocated.allocation, {}, [](const model::NodeAllocation& part) {
    return part.shares.empty() ? 0 : part.shares.front().component;
  });
  if (!job.spec().queue_choices.empty()) {
    model::SpecChange chosen{{.queue = nodes_.scheduler().accounts.queue_of(slot.account).name,
                              .queue_choices = job.spec().queue_choices},
                             {model::SpecChange::Part::kQueue}};
    if (chosen.values.queue != job.spec().queue)
      allocated.revision = job.revision.changed_by(chosen);
  }
  const Instant until = std::min(slot.until, job.spec().deadline.value_or(slot.until));
  if (until < schedule::end_of(now, job.spec().time_limit.value_or(schedule::kNoLimit)))
    allocated.cut_limit = std::max<Duration>(until - now, 1s);
  if (!state_.apply(job.id, now, std::move(allocated))) return nodes_.machine().release(job.id);
  track(job, slot.placement.size());
  advance(job.id, now);
}

Duration Attempts::checkpoint_time(const Job& job) const {
  const schedule::QueuePolicy* queue = config_.policy.queue(job.spec().queue);
  return queue != nullptr ? queue->checkpoint_time : config_.keeper.kill_after;
}

/// A job that continues, and has no signal of its own, gets SIGTERM so long before its limit. One
/// that asked for checkpoints is saved instead, unless it cannot continue again.
Duration Attempts::grace_within_limit(const Job& job) const {
  if (job.spec().warning || job.spec().continuations == 0 || !job.time_limit()) return 0ms;
  if (job.spec().checkpoint && job.continuations >= job.spec().continuations) return 0ms;
  return std::min(checkpoint_time(job), *job.time_limit() / 2);
}

void Attempts::change_limit(const Job& job, model::Actor by, model::Revision revision,
                            Instant now) {
  const std::optional<Duration> limit = revision.current->time_limit;
  if (!state_.apply(job.id, now, event::LimitChanged{by, limit, std::move(revision)})) return;
  nodes_.machine().set_end(job.id, end_at(job, limit, now));
  tell_limit(job);
}

/// Until the job is launched there is no need, as the order to start will have the limit.
void Attempts::tell_limit(const Job& job) {
  const auto& changes = job.revision.changes;
  if (!is_under_way(job.state) || !job.attempt().is_launched || !changes ||
      !changes->has(model::SpecChange::Part::kTimeLimit))
    return;
  std::optional<Duration> limit = job.time_limit();
  if (limit) *limit -= grace_within_limit(job);
  send(job.attempt().allocation.front().node, protocol::SetTimeLimit{attempt_id(job), limit});
}

void Attempts::preempt(JobId id, Instant now) {
  if (!progress_.contains(id)) return;
  const Job& job = state_.live(id);
  const std::optional<model::Warning>& warning = job.spec().warning;
  if (!job.attempt().is_launched || !warning || job.spec().checkpoint) {
    if (state_.apply(id, now, event::Preempted{})) advance(id, now);
    return;
  }
  const Instant deadline = now + std::min(warning->before, checkpoint_time(job));
  if (!state_.apply(id, now, event::PreemptionWarned{deadline})) return;
  for (const model::NodeAllocation& part : job.attempt().allocation)
    send(part.node, protocol::SignalAttempt{attempt_id(job), warning->signal, warning->target});
  being_preempted_.insert(id);
}

void Attempts::follow_suspension(JobId id, Instant now) {
  if (!progress_.contains(id)) return;
  const schedule::Machine::RunningJob& running = nodes_.machine().running().at(id);
  if (running.is_suspended) {
    state_.apply(id, now, event::CpusLent{});
  } else if (running.suspend_at == kNever) {
    state_.apply(id, now, event::SuspensionEnded{});
  } else if (!state_.apply(id, now, event::SuspensionPlanned{running.suspend_at})) {
    // It is ending already, or has yet to do any work that it could lose.
    nodes_.machine().mark_leaving(id);
    preempt(id, now);
  }
}

std::vector<JobId> Attempts::lenders_to(const Job& borrower, const std::string& node) const {
  std::vector<JobId> lenders;
  for (const JobId id : nodes_.machine().suspended_on(*nodes_.find(node))) {
    const model::Attempt& attempt = state_.live(id).attempt();
    if (attempt.lends_cpus && attempt.suspend_at <= borrower.attempt().started)
      lenders.push_back(id);
  }
  return lenders;
}

void Attempts::on_tick(Instant now) {
  vacate_for_maintenance(now);
  for (const JobId id : std::set(being_preempted_)) {
    if (state_.live(id).attempt().preemption_deadline <= now &&
        state_.apply(id, now, event::Preempted{}))
      advance(id, now);
  }
}

void Attempts::advance(JobId id, Instant now) {
  if (!progress_.contains(id)) return;
  const Job& job = state_.live(id);
  if (job.state == JobState::kPreparing) {
    const model::Allocation& allocation = job.attempt().allocation;
    const auto lost = std::ranges::find_if(allocation, [&](const model::NodeAllocation& part) {
      return !part.is_released && nodes_.is_down(node_of(part));
    });
    if (lost != allocation.end()) state_.apply(id, now, event::NodeBlamed{lost->node});
  }
  if (job.state != JobState::kEnding) launch(job, now);
  if (job.state == JobState::kEnding) stop_nodes(job, now);
}

void Attempts::launch(const Job& job, Instant now) {
  const std::vector<NodeProgress>& progress = progress_.at(job.id);
  const model::Attempt& attempt = job.attempt();
  const auto can_be_told = [&](std::size_t i) {
    return !progress[i].knows_attempt && !attempt.allocation[i].is_released &&
           nodes_.at(node_of(attempt.allocation[i])).is_connected;
  };
  std::optional<protocol::FoldedAllocation> folded;
  const auto tell = [&](std::size_t i) {
    if (!folded) folded.emplace(attempt.allocation);
    return send_start(job, *folded, i, now);
  };
  bool others_are_ready = true;
  for (std::size_t i = 1;
       i < progress.size() && !(attempt.is_launched && progress[0].knows_attempt); ++i) {
    if (!attempt.is_launched && can_be_told(i) && !tell(i)) return;
    others_are_ready =
        others_are_ready && (progress[i].is_ready || attempt.allocation[i].is_released);
  }
  if (!others_are_ready || !can_be_told(0) || !tell(0) || attempt.is_launched) return;
  if (auto mail = start_mail(job, state_.find_live_array(job.name.id), now))
    state_.post(std::move(*mail));
  state_.apply(job.id, now, event::Launched{});
  pending_.on_launched(job.id, now);
}

protocol::Peers Attempts::peers_of(const Job& job) const {
  protocol::Peers all;
  for (const NodeProgress& node : std::span(progress_.at(job.id)).subspan(1)) {
    const auto alike = std::ranges::find(all.hardware, node.hardware);
    all.peers.push_back({node.contact, static_cast<std::uint32_t>(alike - all.hardware.begin())});
    if (alike == all.hardware.end()) all.hardware.push_back(node.hardware);
  }
  return all;
}

void Attempts::tell_of_lost_nodes(const Job& job) {
  if (!outlives_nodes(job) || job.state == JobState::kEnding) return;
  protocol::NodesLost lost{attempt_id(job)};
  for (const model::NodeAllocation& part : job.attempt().allocation) {
    if (part.is_released) lost.nodes.push_back(part.node);
  }
  if (!lost.nodes.empty()) send(job.attempt().allocation.front().node, std::move(lost));
}

/// If the node cannot be told, the start fails.
bool Attempts::send_start(const Job& job, const protocol::FoldedAllocation& allocation,
                          std::size_t position, Instant now) {
  const model::Attempt& attempt = job.attempt();
  const std::string& name = attempt.allocation[position].node;
  const NodeId node = node_of(attempt.allocation[position]);
  const auto fail_start = [&](StopReason reason, const std::string& problem) {
    release(job, node, now, event::StartFailed{name, reason, clipped(problem)});
    return false;
  };
  // Its agent may have been replaced by an older one since the job was placed.
  if (const auto lacking = nodes_.lacks_for(node, job.spec()); !lacking.empty())
    return fail_start(StopReason::kNodeUnsuited, "Muster lacks the feature " + lacking.front());
  auto payload = state_.payload(job.name.id);
  if (!payload) return fail_start(StopReason::kScriptUnreadable, payload.error().cause);

  protocol::StartAttempt start{.id = attempt_id(job),
                               .name = job.name,
                               .user = job.user,
                               .spec = job.spec(),
                               .allocation = allocation,
                               .position = static_cast<std::uint32_t>(position),
                               .restarts = job.restarts,
                               .node = nodes_.total(node),
                               .settings = config_.keeper,
                               .payload = std::move(*payload),
                               .allocated = *attempt.started,
                               .gpu_types = nodes_.gpu_types(node),
                               .peers = position == 0 ? peers_of(job) : protocol::Peers{}};
  if (attempt.allocation[position].borrows_cpus) start.lenders = lenders_to(job, name);
  if (position != 0) start.payload.script.clear();
  if (config_.health.is_on) start.settings.unnoticed_hang = config_.health.checks.unnoticed_hang();
  std::optional<Duration>& limit = start.spec.time_limit = job.time_limit();
  // With no signal of its own, a job that checkpoints does so between SIGTERM and SIGKILL.
  const bool continues = start.spec.continuations != 0 && limit;
  if (start.spec.checkpoint) {
    start.checkpoint_name = model::checkpoint_name(job);
    if (limit) *limit -= start.settings.time_to_save = grace_within_limit(job);
  } else if (!start.spec.warning &&
             (continues || nodes_.machine().running().at(job.id).is_background)) {
    Duration& grace = start.settings.kill_after = checkpoint_time(job);
    if (continues) *limit -= grace = grace_within_limit(job);
    start.payload.environment["MUSTER_CHECKPOINT_SECONDS"] = std::to_string(grace / 1s);
  }
  progress_.at(job.id)[position].knows_attempt = true;
  send(name, std::move(start));
  return true;
}

void Attempts::stop_nodes(const Job& job, Instant now) {
  const model::Allocation& allocation = job.attempt().allocation;
  const model::NodeAllocation& first = allocation.front();
  if (!job.attempt().is_launched && !first.is_released)
    release(job, node_of(first), now, event::NodeReleased{first.node});

  // A job that is cancelled while it is being saved must be told again.
  const bool abandons_save = job.spec().checkpoint && job.attempt().is_cancelled;
  // The script goes first, so that it can still use the other nodes as it tidies up.
  const bool first_is_settled = first.is_released || nodes_.is_down(node_of(first));
  for (std::size_t i = 0; i < allocation.size(); ++i) {
    if (allocation[i].is_released) continue;
    const NodeId node = node_of(allocation[i]);
    const bool owes_result =
        i == 0 && job.attempt().stop == StopReason::kNodeLost && has_result(job);
    // If a silent node turns out to be lost, that explains the script's failure.
    const bool may_be_blamed = may_be_victim(job) && reruns_after_loss(job, config_);
    if (nodes_.is_down(node) && !runs_again(job, config_) && !owes_result && !may_be_blamed) {
      // What is left there is killed when the node returns.
      release(job, node, now, event::NodeReleased{allocation[i].node, last_alive(node, now)});
    } else if (nodes_.at(node).is_connected && (i == 0 || first_is_settled) &&
               (!std::exchange(progress_.at(job.id)[i].is_stopping, true) || abandons_save)) {
      send(allocation[i].node, protocol::StopAttempt{.id = attempt_id(job),
                                                     .has_failed = may_be_victim(job),
                                                     .time_to_save = time_to_save(job)});
    }
  }
  if (std::ranges::all_of(allocation, &model::NodeAllocation::is_released)) conclude(job, now);
}

void Attempts::release(const Job& job, NodeId node, Instant now, event::Any event) {
  if (!state_.apply(job.id, now, std::move(event))) return;
  nodes_.machine().release(job.id, node);
  const std::string& name = nodes_.at(node).config.name;
  if (const auto last = state_.samples.take(job.id, name))
    take_usage(job, name, last->usage, last->profile, now);
}

void Attempts::conclude(const Job& job, Instant now) {
  progress_.erase(job.id);
  being_preempted_.erase(job.id);
  checkpointed_.erase(job.id);
  if (job.attempt().is_launched) charge_attempt(job, state_, nodes_.scheduler().accounts, now);
  on_released(job, now);
  requeue_or_end(job, now);
}

void Attempts::requeue_or_end(const Job& job, Instant now) {
  const event::Any fate = fate_of(job, config_, nodes_);
  const std::string why = job.attempt().verdict.summary;
  state_.apply(job.id, now, fate);
  if (is_over(job.state)) return pending_.on_ended(job.id, now);
  if (std::holds_alternative<event::Requeued>(fate))
    log_requeue(job, job.attempts.back().stop == StopReason::kRequeued ? "that was asked for" : why,
                now);
  pending_.consider(job.id, now);
}

void Attempts::log_requeue(const Job& job, std::string_view why, Instant now) {
  const model::Attempt& last = job.attempts.empty() ? model::kNoAttempt : job.attempts.back();
  using Level = model::LogEntry::Level;
  state_.log({.at = now,
              .level = last.stop == StopReason::kNodeLost ? Level::kWarning : Level::kInfo,
              .topic = "requeue",
              .nodes = nodes_of(last),
              .text = fmt::format("job {} was requeued{}{}", format_job_name(job.name),
                                  why.empty() ? "" : ": ", why)});
}

/// The other nodes find out that the attempt is stale when they connect.
void Attempts::disown(const Job& job) {
  for (const model::NodeAllocation& part : job.attempt().allocation) {
    if (!part.is_released && nodes_.at(node_of(part)).is_connected)
      end_as_stale(node_of(part), attempt_id(job));
  }
}

void Attempts::adopt(protocol::AttemptId id, model::Allocation allocation, Instant started) {
  const Job& job = state_.live(id.job);
  if (progress_.contains(job.id)) {
    disown(job);
    on_released(job, started);
  }
  being_preempted_.erase(job.id);
  track(job, allocation.size());
  for (model::NodeAllocation& part : allocation) part.is_released = false;
  state_.apply(job.id, started,
               event::Adopted{id.attempt, std::move(allocation), nodes_.group_of(job)});
  nodes_.occupy(job);
}

void Attempts::settle(JobId id, const protocol::Outcome& outcome, Instant now) {
  const Job& job = state_.live(id);
  state_.apply(id, now, event::UsageReported{outcome.usage});
  if (outcome.is_result()) {
    take_script_end(job, outcome, now);
  } else {
    lose(job, node_of(job.attempt().allocation.front()),
         "it was stopped or lost after the queue's backup", now, outcome.ended.value_or(now));
  }
  if (job.state != JobState::kEnding) return;
  disown(job);
  for (const std::string& node : nodes_of(job.attempt()))
    release(job, *nodes_.find(node), now, event::NodeReleased{node});
  conclude(job, now);
}

}  // namespace muster::controller
