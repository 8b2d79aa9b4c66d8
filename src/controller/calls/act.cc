// Cancelling, holding, forcing, requeueing and signalling jobs.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "controller/cluster.h"
#include "request/job_text.h"

namespace muster::controller {

using client::Act;
using store::JobRecord;
using store::JobState;

Result<std::vector<IdRange>> Cluster::own_jobs(const Caller& caller,
                                               const client::JobNames& names) const {
  auto ranges = books_.resolve_all(names);
  for (const IdRange& range : ranges.value_or(std::vector<IdRange>{})) {
    const auto first = books_.job(range.first);
    if (!first || (!caller.is_admin && first->user != caller.user)) {
      return not_allowed(fmt::format("job {} is another user's", number(range.own)));
    }
  }
  return ranges;
}

Result<client::Done> Cluster::on(const Caller& caller, const Act& call, Instant now) {
  if (call.verb == Act::Verb::kForce && !caller.is_admin)
    return only_for_admins("force a job to start");
  if (call.verb == Act::Verb::kSignal && (call.signal < 1 || call.signal >= NSIG)) {
    return fail({.cause = fmt::format("{} is not a signal", call.signal)});
  }
  const auto ranges = own_jobs(caller, call.jobs);
  if (!ranges) return fail(ranges.error());
  needs_pass_ = true;
  client::Done done;
  std::optional<Error> first_error;
  for (const IdRange& range : *ranges) {
    // From the back, so that cancelling an array does not first admit each next element.
    bool any_suited = false;
    std::optional<Error> error;
    for (JobId id = range.last; id >= range.first; id = JobId{number(id) - 1}) {
      const auto job = books_.job(id);
      const auto acted = job ? act_on(caller, call, *job, now) : false;
      if (!acted) error = acted.error();
      any_suited = any_suited || acted.has_value();
      if (acted.value_or(false)) ++done.count;
    }
    if (!any_suited && !first_error) first_error = error;
  }
  if (!first_error) return done;
  if (done.count != 0) first_error->remedy = "the jobs that it suited have been seen to";
  return fail(*first_error);
}

Result<bool> Cluster::act_on(const Caller& caller, const Act& call, const JobRecord& job,
                             Instant now) {
  const bool is_pending = job.state == JobState::kPending;
  const bool is_running = job.state == JobState::kRunning;
  const auto edit = [&](std::string_view done) -> JobRecord& {
    note(books_.edit(job.id), now, fmt::format("{} {}", done, by(caller, job)));
    return books_.edit(job.id);
  };
  switch (call.verb) {
    case Act::Verb::kCancel: {
      if (is_over(job.state) || job.stop == store::Stop::kCancelled) return false;
      const std::string summary = "it was cancelled " + by(caller, job);
      JobRecord& edited = edit("cancelled");
      if (is_running) {
        runs_.stop(job.id, store::Stop::kCancelled, summary, now);
      } else {
        edited.finding = {verdict::Cause::kCancelled, summary};
        lobby_.end(edited, JobState::kCancelled, now);
      }
      return true;
    }
    case Act::Verb::kHold:
    case Act::Verb::kRelease: {
      const bool holds = call.verb == Act::Verb::kHold;
      if (!holds && !job.request.held) return false;
      if (!is_pending) return wrong_state(job, "only a pending job can be held or released");
      if (job.is_held_by_admin && !caller.is_admin)
        return holds ? Result<bool>(false) : only_for_admins("undo an administrator's hold");
      JobRecord& edited = edit(holds ? "held" : "released");
      edited.request.held = holds;
      edited.is_held_by_admin = holds && caller.user != job.user;
      edited.is_forced = false;
      edited.finding = {};
      break;
    }
    case Act::Verb::kForce:
      if (!is_pending) return wrong_state(job, "only a pending job can be started");
      edit("put first").is_forced = true;
      break;
    case Act::Verb::kRequeue: {
      if (is_pending || (is_running && job.stop == store::Stop::kCancelled)) {
        return wrong_state(job,
                           is_pending ? "so it is in the queue already" : "is being cancelled");
      }
      if (!is_running && !books_.payload(job.name.id))
        return wrong_state(job, "its script is no longer kept");
      JobRecord trial = job;
      for (const std::string& node : call.avoid_nodes) {
        if (nodes_.find(node) && std::ranges::count(trial.avoided_nodes, node) == 0)
          trial.avoided_nodes.push_back(node);
      }
      if (auto possible = nodes_.check_possible(trial); !possible) return fail(possible.error());
      JobRecord& edited = edit("requeued");
      edited.avoided_nodes = trial.avoided_nodes;
      if (is_running) {
        runs_.stop(job.id, store::Stop::kRequeued, "it was requeued", now);
      } else {
        edited.finding = {};
        edited.queued.reset();
        send_back(edited, books_, lobby_, now);
      }
      return true;
    }
    case Act::Verb::kSignal: {
      if (!is_running || !job.is_launched)
        return wrong_state(job, "has no script running to signal");
      const std::size_t seats = call.audience == request::Audience::kScript ? 1 : job.seats.size();
      for (const store::Seat& seat : std::span(job.seats).first(seats)) {
        if (seat.is_released || nodes_.at(*nodes_.find(seat.node)).is_connected) continue;
        return fail({.cause = fmt::format("{} cannot be reached at present", seat.node)});
      }
      for (const store::Seat& seat : std::span(job.seats).first(seats)) {
        runs_.send(seat.node, SignalRun{{job.id, job.attempt}, call.signal, call.audience});
      }
      edit("sent " + signal_name(call.signal));
      return true;
    }
    default:
      return fail({.cause = "this controller does not know that action"});
  }
  lobby_.consider(job.id, now);
  return true;
}

}  // namespace muster::controller
