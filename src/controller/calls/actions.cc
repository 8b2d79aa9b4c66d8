// Cancelling, holding, forcing, requeueing, suspending and signalling jobs.
#include <fmt/core.h>

#include <csignal>

#include "controller/cluster.h"
#include "controller/state/limits.h"
#include "controller/state/queue_marks.h"
#include "model/spec_text.h"

namespace muster::controller {

namespace event = model::event;
using model::Job;
using model::JobState;
using protocol::Done;

tl::unexpected<Error> wrong_state(const Job& job, std::string_view rule) {
  return fail({.cause = fmt::format("job {} is {}, and {}", format_job_name(job.name),
                                    label(as_shown(job.state)), rule)});
}

Result<Done> Cluster::act_on_each(const model::JobNames& names, const Action& act) {
  const auto ranges = state_.resolve_all(names);
  if (!ranges) return fail(ranges.error());
  needs_pass_ = true;

  Done done;
  std::optional<Error> first_error;
  for (const IdRange& range : *ranges) {
    bool any_suited = false;
    std::optional<Error> error;
    // From the back, so that cancelling an array does not first admit each next element.
    for (JobId id = range.last; id >= range.first; id = previous(id)) {
      const Job* live = state_.find_live(id);
      const auto acted = live != nullptr ? act(*live) : state_.job(id).and_then(act);
      if (!acted) error = acted.error();
      any_suited = any_suited || acted.has_value();
      if (acted.value_or(false)) ++done.count;
      if (!acted && error->kind == Error::Kind::kOverLimit && !first_error) first_error = error;
    }
    if (!any_suited && !first_error) first_error = error;
  }
  if (!first_error) return done;
  if (done.count != 0) first_error->remedy = "the jobs that it suited have been seen to";
  return fail(*first_error);
}

Result<Done> Cluster::on(const Caller& caller, const protocol::CancelJobs& call, Instant now) {
  return act_on_each(call.jobs, [&](const Job& job) -> Result<bool> {
    if (is_over(job.state) || (call.only_pending && job.state != JobState::kPending) ||
        !state_.apply(job.id, now, event::CancelRequested{caller.acting_on(job)}))
      return false;
    is_over(job.state) ? pending_.on_ended(job.id, now) : attempts_.advance(job.id, now);
    return true;
  });
}

Result<bool> Cluster::set_hold(const Caller& caller, const Job& job, bool holds, Instant now) {
  if (!holds && !job.is_held()) return false;
  if (job.state != JobState::kPending)
    return wrong_state(job, "only a pending job can be held or released");
  if (job.hold == model::Hold::kAdmin && !caller.is_admin)
    return holds ? Result<bool>(false) : only_for_admins("undo an administrator's hold");
  const model::Actor by = caller.acting_on(job);
  holds ? state_.apply(job.id, now, event::Held{by})
        : state_.apply(job.id, now, event::Released{by});
  pending_.consider(job.id, now);
  return true;
}

Result<Done> Cluster::on(const Caller& caller, const protocol::HoldJobs& call, Instant now) {
  return act_on_each(call.jobs, [&](const Job& job) { return set_hold(caller, job, true, now); });
}

Result<Done> Cluster::on(const Caller& caller, const protocol::ReleaseJobs& call, Instant now) {
  return act_on_each(call.jobs, [&](const Job& job) { return set_hold(caller, job, false, now); });
}

Result<Done> Cluster::on(const Caller& caller, const protocol::ForceJobs& call, Instant now) {
  return act_on_each(call.jobs, [&](const Job& job) -> Result<bool> {
    if (job.state != JobState::kPending)
      return wrong_state(job, "only a pending job can be started");
    state_.apply(job.id, now, event::Forced{caller.acting_on(job)});
    pending_.consider(job.id, now);
    return true;
  });
}

/// A node that was let go while it was silent may not have stopped its part.
Result<void> Cluster::check_has_stopped(const Job& job) const {
  for (const model::NodeAllocation& part : job.attempt().allocation) {
    const auto node = part.was_silent ? nodes_.find(part.node) : std::nullopt;
    if (!node || nodes_.record(*node).is_off) continue;
    if (!nodes_.at(*node).is_connected || nodes_.at(*node).stale.contains(attempt_id(job)))
      return wrong_state(
          job,
          fmt::format("may still be running on {}, which has not reported its end", part.node));
  }
  return {};
}

/// A job that is over joins the queue anew, and so counts against its limits.
Result<void> Cluster::check_revivable(const Job& job) const {
  if (job.spec().kind == model::JobKind::kAllocation)
    return wrong_state(job, "has no script to run again");
  if (const auto payload = state_.payload(job.name.id); !payload) {
    if (payload.error().kind != Error::Kind::kNotFound) return fail(payload.error());
    return wrong_state(job, "its script is no longer kept");
  }
  model::JobSpec spec = job.spec();
  return check_job_limits(job.user, 1)
      .and_then([&] { return keep_open_queues(spec, state_.cluster()); })
      .and_then([&] { return submitted_.check(job.user, spec, 1); });
}

Result<Done> Cluster::on(const Caller& caller, const protocol::RequeueJobs& call, Instant now) {
  std::set<std::string> known(call.avoid_nodes.begin(), call.avoid_nodes.end());
  std::erase_if(known, [&](const std::string& node) { return !nodes_.find(node); });
  const Strings avoided(known.begin(), known.end());

  return act_on_each(call.jobs, [&](const Job& job) -> Result<bool> {
    if (job.state == JobState::kPending) return wrong_state(job, "so it is in the queue already");
    if (job.state == JobState::kEnding && job.attempt().stop == model::StopReason::kCancelled)
      return wrong_state(job, "is being cancelled");
    if (is_under_way(job.state) && job.attempt().is_suspended && !caller.is_admin)
      return only_for_admins("requeue a job that is suspended");
    Job trial = job;
    trial.avoided_nodes.insert(trial.avoided_nodes.end(), avoided.begin(), avoided.end());
    const auto allowed = (is_over(job.state) ? check_revivable(job) : Result<void>())
                             .and_then([&] { return check_has_stopped(job); })
                             .and_then([&] { return nodes_.check_possible(trial); })
                             .and_then([&] { return state_.recall(job); });
    if (!allowed) return fail(allowed.error());

    state_.apply(job.id, now, event::RequeueRequested{caller.acting_on(job), avoided, call.holds});
    if (is_over(trial.state)) attempts_.log_requeue(job, "that was asked for", now);
    is_over(trial.state) ? pending_.consider(job.id, now) : attempts_.advance(job.id, now);
    return true;
  });
}

Result<Done> Cluster::on(const Caller&, const protocol::SuspendJobs& call, Instant now) {
  std::vector<JobId> suspended;
  auto done = act_on_each(call.jobs, [&](const Job& job) -> Result<bool> {
    if (!is_under_way(job.state) || !job.attempt().is_launched)
      return wrong_state(job, "has no script running to suspend");
    for (const model::NodeAllocation& part : job.attempt().allocation) {
      const auto able = nodes_.check_takes(*nodes_.find(part.node), protocol::SetPace::kKind);
      if (!able) return fail(able.error());
    }
    suspended.push_back(job.id);
    return state_.apply(job.id, now, event::Suspended{});
  });
  health_.review_paces(suspended, now);
  return done;
}

Result<Done> Cluster::on(const Caller&, const protocol::ResumeJobs& call, Instant now) {
  std::vector<JobId> resumed;
  auto done = act_on_each(call.jobs, [&](const Job& job) -> Result<bool> {
    if (!job.attempt().is_suspended && job.state == JobState::kSuspended)
      return wrong_state(job, "goes on by itself once this is over: " + job.attempt().pacing.why);
    if (!is_under_way(job.state)) return wrong_state(job, "only a suspended job can be resumed");
    resumed.push_back(job.id);
    return state_.apply(job.id, now, event::Resumed{});
  });
  health_.review_paces(resumed, now);
  return done;
}

Result<Done> Cluster::on(const Caller& caller, const protocol::SignalJobs& call, Instant now) {
  if (call.signal < 1 || call.signal >= NSIG)
    return fail({.cause = fmt::format("{} is not a signal", call.signal)});

  return act_on_each(call.jobs, [&](const Job& job) -> Result<bool> {
    if (!holds_nodes(job.state) || !job.attempt().is_launched)
      return wrong_state(job, "has no script running to signal");
    std::span parts(job.attempt().allocation);
    if (call.target == model::SignalTarget::kScript) parts = parts.first(1);
    for (const model::NodeAllocation& part : parts) {
      if (part.is_released) continue;
      const auto able = nodes_.check_takes(*nodes_.find(part.node), protocol::SignalAttempt::kKind);
      if (!able) return fail(able.error());
      if (!nodes_.at(*nodes_.find(part.node)).is_connected)
        return fail({.cause = fmt::format("{} cannot be reached at present", part.node)});
    }
    for (const model::NodeAllocation& part : parts)
      attempts_.send(part.node, protocol::SignalAttempt{attempt_id(job), call.signal, call.target});
    return state_.apply(job.id, now, event::Signalled{caller.acting_on(job), call.signal});
  });
}

Result<Done> Cluster::on(const Caller&, const protocol::EndAllocation& call, Instant now) {
  return act_on_each({call.job}, [&](const Job& job) -> Result<bool> {
    if (job.spec().kind != model::JobKind::kAllocation)
      return wrong_state(job, "ends when its script does");
    if (job.state == JobState::kPending) return wrong_state(job, "so it can only be cancelled");
    if (is_over(job.state) || !state_.apply(job.id, now, event::AllocationEnded{call.status}))
      return false;
    attempts_.advance(job.id, now);
    return true;
  });
}

}  // namespace muster::controller
