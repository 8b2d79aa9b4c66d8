// Why a job is as it is, and when the waiting ones will start.
#include <fmt/core.h>

#include <climits>

#include "controller/calls/job_page.h"
#include "controller/cluster.h"
#include "controller/state/queue_marks.h"

namespace muster::controller {
namespace {

/// The lower, the sooner an array's owner would ask about such an element.
int interest_in(model::JobState state) {
  using enum model::JobState;
  return state == kFailed      ? 0
         : state == kPending   ? 1
         : holds_nodes(state)  ? 2
         : state == kCancelled ? 3
                               : 4;
}

/// The element that failed, or else the one that waits, and so on.
Result<model::Job> most_telling(const ClusterState& state, const IdRange& range, bool any_failed) {
  const model::Job* live = nullptr;
  for (auto one = state.live_jobs().lower_bound(range.first);
       one != state.live_jobs().end() && one->first <= range.last; ++one) {
    if (live == nullptr || interest_in(one->second.state) < interest_in(live->state))
      live = &one->second;
    if (live->state == model::JobState::kPending) break;
  }
  JobId best = live != nullptr ? live->id : range.first;
  int interest = live != nullptr ? interest_in(live->state) : INT_MAX;
  const auto weigh = [&](const model::Job& job) {
    if (state.find_live(job.id) == nullptr && interest_in(job.state) < interest) {
      best = job.id;
      interest = interest_in(job.state);
    }
    return interest != 0;
  };
  if (any_failed) {
    const auto read = state.archive().for_each_ended({previous(range.first), range.last}, weigh);
    if (!read) return fail(unreadable(read.error()));
  }
  return state.job(best);
}

protocol::ArrayProgress progress_of(const model::ArrayCounts& array, const Nodes& nodes) {
  std::uint32_t running = 0;
  const auto& all = nodes.machine().running();
  const JobId last{number(array.id) + array.size};
  for (auto one = all.upper_bound(array.id); one != all.end() && one->first <= last; ++one) {
    if (holds_nodes(nodes.state().live(one->first).state)) ++running;
  }
  return {.pending = array.unfinished - running,
          .running = running,
          .completed = array.size - array.unfinished - array.unsuccessful,
          .unsuccessful = array.unsuccessful};
}

/// The nodes that a queued or upcoming job may use. Null for any other job.
std::shared_ptr<const schedule::NodeSet> nodes_allowed(JobId id, const schedule::Queue& queue,
                                                       const schedule::Upcoming& upcoming) {
  if (const auto* line = queue.line_of(id)) return line->first.shape.allowed;
  for (const schedule::Upcoming::Job& job : upcoming.jobs) {
    if (job.arrival.job == id) return job.demands.front().shape.allowed;
  }
  return nullptr;
}

}  // namespace

Result<protocol::Explanation> Cluster::on(const Caller& caller, const protocol::Explain& call,
                                          Instant now) const {
  constexpr std::size_t kMostEvents = 64;
  const auto range = state_.resolve(call.job);
  if (!range) return fail(range.error());
  const auto array =
      range->is_array() ? state_.array(range->own) : std::optional<model::ArrayCounts>();
  if (!array) return fail(array.error());
  const auto job = most_telling(state_, *range, *array && (*array)->unsuccessful != 0);
  if (!job) return fail(job.error());
  const auto history = state_.history(job->id, kMostEvents);
  if (!history) return fail(history.error());

  Reasons reasons(nodes_, decisions_, now);
  protocol::Explanation explanation{.view = reasons.view(*job, summary_of(*job, {}, caller))};
  if (caller.is_admin || caller.user == job->user)
    explanation.first_failure = job->attempt().first_failure;
  for (const model::JobEvent& event : *history) {
    for (std::string& line : describe(event, *job))
      explanation.history.push_back({event.at, std::move(line)});
  }
  if (const auto& counts = *array) {
    explanation.details.push_back(fmt::format(
        "of the array's {}, {} completed, {} did not, and {} are not over",
        count_of(counts->size, "element"), counts->size - counts->unfinished - counts->unsuccessful,
        counts->unsuccessful, counts->unfinished));
  }
  if (job->name.index) {
    const auto counts = state_.array(job->name.id);
    if (!counts) return fail(counts.error());
    if (*counts) explanation.array = progress_of(**counts, nodes_);
  }
  if (job->state != model::JobState::kPending) return explanation;

  for (const model::Dependency& dependency : job->unmet)
    explanation.waits_for.push_back(dependency.job);
  if (nodes_.scheduler().queue.line_of(job->id) != nullptr) {
    for (std::string& part : reasons.explain_priority(job->id))
      explanation.details.push_back(std::move(part));
  }
  add_forecast(explanation, now);
  return explanation;
}

/// For a queued or upcoming job: its expected start, and the running and planned jobs in its way.
void Cluster::add_forecast(protocol::Explanation& explanation, Instant now) const {
  const model::Job& job = explanation.view.job;
  schedule::Upcoming upcoming = pending_.upcoming();
  const auto allowed = nodes_allowed(job.id, nodes_.scheduler().queue, upcoming);
  if (!allowed) return;
  const auto slots = forecast(nodes_.scheduler(), std::move(upcoming), now, job.id);
  const auto found = std::ranges::find(slots, job.id, &schedule::Slot::job);
  const schedule::Slot* slot = found != slots.end() ? &*found : nullptr;
  schedule::NodeSet wanted = slot != nullptr ? schedule::NodeSet(nodes_.size()) : *allowed;
  if (slot != nullptr) {
    explanation.expected_start = slot->at;
    for (const schedule::NodePlacement& part : slot->placement) wanted[number(part.node)] = true;
  }
  using enum protocol::Obstacle;
  constexpr std::array kOfTheCalendar{kTimeOfDay, kBooking, kBookedByOthers, kMaintenance};
  if (std::ranges::count(kOfTheCalendar, explanation.view.obstacle) != 0) return;

  const auto is_wanted = [&](const schedule::NodePlacement& part) {
    return bool{wanted[number(part.node)]};
  };
  bool any_unlimited = false;
  const auto add_if_in_the_way = [&](JobId other, Instant until, const schedule::Placement& at) {
    const bool is_gone_by_then = job.not_before > now && until <= job.not_before;
    if (is_gone_by_then || (slot != nullptr && until > slot->at) ||
        std::ranges::none_of(at, is_wanted))
      return;
    explanation.waits_for.push_back(state_.live(other).name);
    any_unlimited = any_unlimited || until == kNever;
  };
  for (const auto& [other, running] : nodes_.machine().running())
    add_if_in_the_way(other, running.until, running.placement);
  for (const schedule::Slot& planned : slots) {
    // If it has no slot, the plan goes on with jobs that are behind it, and those end in time.
    if (planned.job != job.id && (slot != nullptr || planned.until == kNever))
      add_if_in_the_way(planned.job, planned.until, planned.placement);
  }
  if (slot == nullptr && any_unlimited)
    explanation.details.emplace_back(
        "its start cannot be foreseen, as jobs in its way have no time limit");
}

Result<protocol::Plan> Cluster::on(const Caller&, const protocol::ShowPlan&, Instant now) const {
  protocol::Plan plan;
  for (const schedule::Slot& slot : forecast(nodes_.scheduler(), pending_.upcoming(), now)) {
    auto& planned = plan.jobs.emplace_back(protocol::PlannedJob{slot.job, slot.at, slot.until});
    for (const schedule::NodePlacement& part : slot.placement) {
      planned.nodes.push_back(nodes_.at(part.node).config.name);
      planned.cpus.push_back(part.resources.cpus);
    }
  }
  return plan;
}

Result<protocol::ExpectedStart> Cluster::on(const Caller& caller, const protocol::TestSubmit& call,
                                            Instant now) const {
  model::JobSpec spec = call.spec;
  const auto unmet = check_submission(spec, caller.user, now);
  if (!unmet) return fail(unmet.error());
  model::Job job{.id = next(state_.last_id()), .user = caller.user, .submitted = now};
  job.revision.current = std::make_shared<const model::JobSpec>(spec);

  protocol::ExpectedStart expected{.id = job.id, .queue = spec.queue};
  const auto unknown = [&](std::string why) {
    expected.unknown_because = std::move(why);
    return expected;
  };
  if (std::ranges::any_of(*unmet, [&](const auto& one) { return !state_.is_over(one.job.id); }))
    return unknown("it depends on jobs that have not ended");

  schedule::Upcoming upcoming = pending_.upcoming();
  schedule::Upcoming::Job trial{{std::max(now, spec.begin.value_or(now)), job.id}};
  for (const std::string& queue :
       spec.queue_choices.empty() ? Strings{spec.queue} : spec.queue_choices) {
    if (stopped_queue(job, queue, state_.cluster()) == nullptr)
      trial.demands.push_back(nodes_.demand_of(job, queue, upcoming.accounts));
  }
  if (trial.demands.empty()) return unknown("its queue is stopped");
  const auto place =
      std::ranges::upper_bound(upcoming.jobs, trial.arrival, {}, &schedule::Upcoming::Job::arrival);
  upcoming.jobs.insert(place, std::move(trial));

  const auto slots = forecast(nodes_.scheduler(), upcoming, now, job.id);
  const auto slot = std::ranges::find(slots, job.id, &schedule::Slot::job);
  if (slot == slots.end())
    return unknown(
        "its nodes are out of service, jobs in its way have no time limit, or too many wait");
  expected.at = slot->at;
  expected.queue = upcoming.accounts.queue_of(slot->account).name;
  for (const schedule::NodePlacement& part : slot->placement) {
    expected.nodes.push_back(nodes_.at(part.node).config.name);
    expected.cpus += part.resources.cpus;
  }
  return expected;
}

}  // namespace muster::controller
