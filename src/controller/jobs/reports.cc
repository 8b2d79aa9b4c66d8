// What the nodes say of their attempts, and what follows when they say nothing.
#include <fmt/core.h>

#include "controller/jobs/attempts.h"
#include "controller/jobs/requeue.h"
#include "model/script_end.h"

namespace muster::controller {

namespace event = model::event;
using model::Job;
using model::JobState;
using model::StopReason;

namespace {

/// The node's clock may be wrong.
Instant end_of(const Job& job, const protocol::Outcome& outcome, Instant now) {
  const Instant started = *job.attempt().started;
  return std::clamp(outcome.ended.value_or(now), started, std::max(now, started));
}

/// What a first node that was given up has used beyond the sample that was counted for it.
model::Usage uncounted_usage(const Job& job, const protocol::Outcome& outcome,
                             const ClusterState& state) {
  constexpr std::size_t kMostEvents = 1000;
  const auto history = state.history(job.id, kMostEvents).value_or(std::vector<model::JobEvent>());
  for (auto one = history.rbegin(); one != history.rend(); ++one) {
    if (const auto* counted = std::get_if<event::SampleCounted>(&one->what))
      return excess(outcome.usage, counted->usage);
    if (std::holds_alternative<event::Allocated>(one->what)) return outcome.usage;
  }
  // The sample is not known, but it was no more than all the nodes' usage together.
  return excess(outcome.usage, job.attempt().usage);
}

}  // namespace

const Job* Attempts::job_running(protocol::AttemptId id) const {
  const Job* job = state_.find_live(id.job);
  return job != nullptr && holds_nodes(job->state) && attempt_id(*job) == id ? job : nullptr;
}

std::vector<JobId> Attempts::jobs_on(NodeId node) const {
  std::vector<JobId> found;
  for (const auto& [id, running] : nodes_.machine().running()) {
    if (std::ranges::count(running.placement, node, &schedule::NodePlacement::node) != 0)
      found.push_back(id);
  }
  return found;
}

Instant Attempts::last_alive(NodeId node, Instant now) const {
  const Nodes::Node& known = nodes_.at(node);
  if (known.is_connected) return now;
  const Instant silent_since = now + -known.absent_for;
  // After a power cut, the node went down with the controller that ran before us.
  return known.has_connected ? silent_since
                             : std::min(silent_since, state_.last_alive().value_or(now));
}

void Attempts::on_hello(NodeId node, const protocol::Hello& hello, Instant now) {
  const std::string& name = nodes_.at(node).config.name;
  store::NodeRecord& record = state_.edit_node(name);
  const bool has_rebooted = record.boot != clipped(hello.boot);
  if (has_rebooted && !record.boot.empty()) {
    state_.log(
        {.at = now,
         .level = record.is_off ? model::LogEntry::Level::kInfo : model::LogEntry::Level::kWarning,
         .topic = "reboot",
         .nodes = {name},
         .text = "it has rebooted"});
  }
  record.boot = clipped(hello.boot);
  record.hardware = hello.hardware;
  record.hardware->named.clear();
  record.hardware->gpus = std::min<std::uint64_t>(hello.hardware.gpus, model::kMaxGpus);
  record.geometry = hello.geometry;
  record.gpu_types.clear();
  for (const std::string& type : hello.gpu_types) {
    if (record.gpu_types.size() < model::kMaxGpus) record.gpu_types.push_back(clipped(type));
  }
  record.unenforced = clipped(hello.unenforced);
  record.version = clipped(hello.version);
  record.is_off = false;
  nodes_.at(node).instruction_set = clipped(hello.instruction_set);

  // Until all of the node's attempts have been reconciled, it counts as absent, and is told nothing
  // new.
  const Instant last_heard = last_alive(node, now);
  nodes_.at(node).is_connected = false;
  nodes_.at(node).absent_for = 0ms;
  nodes_.at(node).stale.clear();
  // A queue that was restored may lack the end of an attempt, and would then start it twice.
  const bool may_have_ended = state_.is_before_restore(hello.queue.epoch);
  reconciled_ = jobs_on(node);
  for (const JobId id : reconciled_) {
    const Job& job = state_.live(id);
    const std::size_t position = held_position(job, name).value();
    progress_.at(id)[position] = {};
    const auto held = std::ranges::find(hello.attempts, attempt_id(job), &protocol::Report::id);
    if (held != hello.attempts.end()) {
      // A later attempt may run on a node that has yet to report since the restore. And if the
      // backup lacks the job, one may have come and gone without a trace.
      if (held->is_fenced && !held->outcome && may_have_ended &&
          (state_.awaits_unheard_nodes(job) || !state_.payload(job.name.id)))
        lose(job, node, name + " had been cut off before the restore", now, last_heard);
      continue;
    }
    // Otherwise it has never had the StartAttempt, which is safe to send again.
    if (has_rebooted || may_have_ended || (job.attempt().is_launched && position != 0)) {
      lose(job, node, name + (has_rebooted ? " rebooted" : " lost track of it"), now, last_heard);
    } else if (position == 0 && job.attempt().stop == StopReason::kNodeLost) {
      release(job, node, now,
              event::StartFailed{name, StopReason::kNodeLost, "the order to start never arrived"});
    }
  }
  for (protocol::Report report : hello.attempts) {
    // A node that has lost a keeper may not know when that was.
    if (report.outcome && report.outcome->kind == protocol::Outcome::Kind::kVanished)
      report.outcome->ended = report.outcome->ended.value_or(last_heard);
    on_report(node, report, now);
  }
}

void Attempts::on_greeted(NodeId node, Instant now) {
  nodes_.at(node).is_connected = nodes_.at(node).has_connected = true;
  nodes_.refresh(node);
  for (const JobId id : std::exchange(reconciled_, {})) {
    advance(id, now);
    // It may have missed a change while it was away.
    const Job& job = state_.live(id);
    if (held_position(job, nodes_.at(node).config.name) == 0U) tell_limit(job);
  }
}

void Attempts::on_thawed(NodeId node, const protocol::Thawed& thawed, Instant now) {
  const Job* job = job_running(thawed.id);
  if (job == nullptr) return;
  const Duration after =
      std::clamp(thawed.after, 0ms, std::max(now - *job->attempt().started, 0ms));
  state_.apply(job->id, now, event::Thawed{nodes_.at(node).config.name, after});
}

void Attempts::on_report(NodeId node, const protocol::Report& report, Instant now) {
  const std::string& name = nodes_.at(node).config.name;
  if (report.outcome) {
    send(name, protocol::Forget{report.id});
    if (!report.outcome->node_fault.empty())
      nodes_.drain(node, clipped(report.outcome->node_fault), std::nullopt);
  }
  const Job* job = job_running(report.id);
  if (const auto position = job != nullptr ? held_position(*job, name) : std::nullopt) {
    NodeProgress& progress = progress_.at(job->id)[*position];
    progress.knows_attempt = true;
    progress.is_ready = report.is_ready;
    progress.contact = report.contact;
    progress.hardware = report.hardware;
    if (*position == 0) {
      if (report.outlives_nodes) state_.apply(job->id, now, event::OutlivesNodes{});
      tell_of_lost_nodes(*job);
    }
    // A script that cannot be run again is left to save what it can.
    if (report.failure && reruns_after_loss(*job, config_) && !job->spec().outlives_nodes)
      take_failure(*job, *report.failure, now);
    if (report.outcome) take_outcome(*job, node, *report.outcome, now);
    return advance(job->id, now);
  }
  if (!report.outcome) return end_as_stale(node, report.id);
  nodes_.at(node).stale.erase(report.id);
  nodes_.refresh(node);
  take_late_result(name, report, now);
}

void Attempts::end_as_stale(NodeId node, protocol::AttemptId id) {
  if (!nodes_.at(node).stale.insert(id).second) return;
  send(nodes_.at(node).config.name, protocol::StopAttempt{id, /*is_stale=*/true});
  nodes_.refresh(node);
}

void Attempts::on_steps(NodeId node, const protocol::StepRecords& records, Instant now) {
  const std::string& name = nodes_.at(node).config.name;
  const Job* job = job_running(records.id);
  if (job != nullptr && held_position(*job, name) == 0U) take_steps(*job, records.steps, now);
  protocol::StepsTaken taken{records.id};
  for (const model::Step& step : records.steps)
    taken.steps.push_back({.number = step.number, .ended = step.ended});
  send(name, std::move(taken));
}

void Attempts::on_sample(NodeId node, const protocol::UsageSample& sample, Instant now) {
  const std::string& name = nodes_.at(node).config.name;
  const Job* job = job_running(sample.id);
  if (job != nullptr && held_position(*job, name)) state_.samples.note(name, sample, now);
}

void Attempts::take_usage(const Job& job, const std::string& node, const model::Usage& usage,
                          const model::Profile& profile, Instant now) {
  if (!state_.apply(job.id, now, event::UsageReported{usage})) return;
  state_.add_profile(attempt_id(job), bounded(profile, node));
  const model::NodeAllocation& first = job.attempt().allocation.front();
  if (first.node == node && first.is_released)
    state_.apply(job.id, now, event::SampleCounted{usage});
}

void Attempts::take_steps(const Job& job, const std::vector<model::Step>& steps, Instant now) {
  constexpr std::size_t kMostNodesBytes = 4096;
  // The node's clock may be wrong.
  const Instant first = *job.attempt().started;
  const Instant last = std::max(now, first);
  for (model::Step step : steps) {
    step.name = cut_to(step.name, protocol::kMaxTokenBytes);
    step.nodes = cut_to(step.nodes, kMostNodesBytes);
    step.started = std::clamp(step.started, first, last);
    if (step.ended) step.ended = std::clamp(*step.ended, step.started, last);
    // An srun that was killed could not say what its ranks had used.
    const bool is_unmeasured = step.ended && step.usage.ranks == 0;
    step.usage = bounded(is_unmeasured ? state_.samples.of_step(job.id, step.number) : step.usage);
    state_.apply(job.id, now, event::StepReported{std::move(step)});
  }
}

void Attempts::take_outcome(const Job& job, NodeId node, const protocol::Outcome& outcome,
                            Instant now) {
  using Kind = protocol::Outcome::Kind;
  const std::string& name = nodes_.at(node).config.name;
  const std::string problem = clipped(outcome.problem);
  const Instant ended = end_of(job, outcome, now);
  if (held_position(job, name) == 0U) take_steps(job, outcome.steps, now);
  // A keeper that has cleaned up after another knows nothing of it, so the last sample stands.
  if (outcome.usage != model::Usage{}) {
    state_.samples.take(job.id, name);
    take_usage(job, name, outcome.usage, outcome.profile, now);
  }
  if (!outcome.node_fault.empty() && outcome.kind != Kind::kNodeBroken)
    state_.apply(job.id, now, event::NodeDrained{name, clipped(outcome.node_fault)});
  if (outcome.was_saved && held_position(job, name) == 0U) {
    state_.apply(
        job.id, ended,
        event::Checkpointed{/*has_stopped=*/true, outcome.ran_out_of_time, nodes_unlike(node)});
    return release(job, node, now, event::NodeReleased{name});
  }
  switch (outcome.kind) {
    case Kind::kVanished:
      return lose(job, node, fmt::format("on {}, {}", name, problem), now, ended);
    case Kind::kNodeBroken:
      return release(job, node, now, event::StartFailed{name, StopReason::kNodeBroken, problem});
    case Kind::kNodeUnsuited:
      // What the node's checks have just found, such as a missing mount, is the likelier cause.
      return release(job, node, now,
                     event::StartFailed{name,
                                        nodes_.at(node).held_for.empty() ? StopReason::kNodeUnsuited
                                                                         : StopReason::kNodeBroken,
                                        problem});
    case Kind::kUserUnknown:
      return release(job, node, now, event::StartFailed{name, StopReason::kUserUnknown, problem});
    case Kind::kEnded:
      break;
  }
  // Only a queue that has been restored can lack an order to stop that was given.
  if (outcome.was_stopped && job.state != JobState::kEnding)
    return lose(job, node, "it was stopped after the queue's backup", now, ended);
  if (held_position(job, name) == 0U) {
    take_script_end(job, outcome, now);
  } else if (outcome.failure) {
    take_failure(job, *outcome.failure, now);
  }
  if (job.state != JobState::kEnding)
    return lose(job, node, name + " ended its part unasked", now, now);
  release(job, node, now, event::NodeReleased{name});
  take_limits_reached(job, name, outcome, now);
}

void Attempts::take_limits_reached(const Job& job, const std::string& node,
                                   const protocol::Outcome& outcome, Instant now) {
  if (outcome.ran_out_of_memory) state_.apply(job.id, now, event::OutOfMemory{node});
  const model::Attempt& attempt = job.attempt();
  if (outcome.process_limit == 0 || attempt.stop != StopReason::kFinished ||
      attempt.verdict.cause == model::Cause::kOutOfMemory ||
      attempt.verdict.cause == model::Cause::kResourceLimit)
    return;
  state_.apply(
      job.id, now,
      event::FaultFound{model::Cause::kResourceLimit,
                        fmt::format("it reached its limit of {} processes and threads on {}",
                                    outcome.process_limit, node)});
}

void Attempts::move_off(JobId id, const protocol::MachinesFailed& failure, Instant now) {
  const Job& job = state_.live(id);
  if (!reruns_after_loss(job, config_)) return;
  take_failure(job, failure, now);
  advance(id, now);
}

void Attempts::take_script_end(const Job& job, const protocol::Outcome& outcome, Instant now) {
  if (!outcome.status) return;
  // A job with --no-kill deals with lost nodes itself, unless it then fails.
  const bool is_victim = outcome.failure && !(job.spec().outlives_nodes && outcome.status->ok());
  if (is_victim) take_failure(job, *outcome.failure, now);
  const auto& failure = outcome.first_failure;
  state_.apply(
      job.id, end_of(job, outcome, now),
      event::ScriptEnded{*outcome.status, outcome.was_stopped || is_victim, outcome.ran_out_of_time,
                         failure ? std::optional(bounded(*failure)) : std::nullopt});
  if (!outcome.killed.empty())
    state_.apply(job.id, now, event::LeftoversKilled{clipped(outcome.killed)});
}

/// The job keeps off the suspects from now on, if it can do without them.
void Attempts::take_failure(const Job& job, const protocol::MachinesFailed& failure, Instant now) {
  const std::set<std::string> named(failure.suspects.begin(), failure.suspects.end());
  Strings avoided = nodes_of(job.attempt());
  std::erase_if(avoided, [&](const std::string& node) { return !named.contains(node); });
  Job trial = job;
  trial.avoided_nodes.insert(trial.avoided_nodes.end(), avoided.begin(), avoided.end());
  if (!nodes_.check_possible(trial)) avoided.clear();
  state_.apply(job.id, now,
               event::MachinesFailed{{failure.verdict.cause, clipped(failure.verdict.summary)},
                                     std::move(avoided)});
}

/// Keeps the end of a script whose node had been given up, unless a later attempt has begun.
void Attempts::take_late_result(const std::string& node, const protocol::Report& report,
                                Instant now) {
  const protocol::Outcome& outcome = *report.outcome;
  if (!outcome.is_result()) return;
  const auto found = state_.job(report.id.job);
  if (!found || attempt_id(*found) != report.id || found->attempts.empty()) return;
  const model::Allocation& allocation = found->attempts.back().allocation;
  if (allocation.empty() || allocation.front().node != node) return;
  const auto take_result = [&](const Job& job) {
    // A node repeats its report until it hears that it may forget it.
    if (!job.attempt().status)
      state_.apply(job.id, now, event::UsageReported{uncounted_usage(job, outcome, state_)});
    take_steps(job, outcome.steps, now);
    take_script_end(job, outcome, now);
  };
  if (holds_nodes(found->state)) {
    take_result(state_.live(found->id));
    return advance(found->id, now);
  }
  // On several nodes, being cut off is reason enough for a script to fail.
  const bool may_be_victim = allocation.size() > 1 && !outcome.status->ok();
  const bool would_go_on = is_over(found->state) && found->spec().continuations != 0;
  if (may_be_victim || would_go_on || !awaits_late_result(*found) || !state_.recall(*found)) return;

  const Job& job = state_.live(found->id);
  state_.apply(job.id, now, event::Reopened{node});
  take_result(job);
  take_limits_reached(job, node, outcome, now);
  requeue_or_end(job, now);
}

bool Attempts::on_lease_over(NodeId node, const std::string& how, Instant now) {
  const std::string& name = nodes_.at(node).config.name;
  bool has_changed = false;
  for (const JobId id : jobs_on(node)) {
    const Job& job = state_.live(id);
    // A job that may not be requeued is not frozen, so it may still run there, or have finished.
    const bool is_first = held_position(job, name) == 0U;
    if (job.spec().requeue || !((is_first && has_result(job)) || runs_again(job, config_))) {
      lose(job, node, how, now, last_alive(node, now), /*may_still_run=*/!job.spec().requeue);
    } else if (job.attempt().allocation.size() == 1 ||
               !state_.apply(id, now, event::NodeBlamed{name})) {
      continue;
    }
    has_changed = true;
    advance(id, now);
  }
  return has_changed;
}

void Attempts::on_down(NodeId node, Instant now) {
  for (const JobId id : jobs_on(node)) {
    state_.apply(id, now, event::NodeSilent{nodes_.at(node).config.name});
    advance(id, now);
  }
}

void Attempts::give_up_on(NodeId node, const std::string& how, Instant now) {
  for (const JobId id : jobs_on(node)) {
    lose(state_.live(id), node, how, now, last_alive(node, now));
    advance(id, now);
  }
}

void Attempts::lose(const Job& job, NodeId node, const std::string& how, Instant now,
                    Instant alive_until, bool may_still_run) {
  release(job, node, now,
          event::NodeLost{nodes_.at(node).config.name, how, alive_until, may_still_run});
  tell_of_lost_nodes(job);
}

}  // namespace muster::controller
