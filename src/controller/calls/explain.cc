// Why a job is as it is, and when the waiting ones will start.
#include <fmt/core.h>

#include <climits>

#include "controller/calls/job_page.h"
#include "controller/cluster.h"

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
  if (job->state != model::JobState::kPending) return explanation;

  for (const model::Dependency& dependency : job->unmet)
    explanation.waits_for.push_back(dependency.job);
  if (job->not_before > now && !job->is_held() && job->unmet.empty())
    explanation.expected_start = job->not_before;
  if (nodes_.scheduler().queue.line_of(job->id) == nullptr) return explanation;
  for (std::string& part : reasons.explain_priority(job->id))
    explanation.details.push_back(std::move(part));
  add_forecast(explanation, now);
  return explanation;
}

/// For a job in the scheduler's queue: its expected start, and the running jobs in its way.
void Cluster::add_forecast(protocol::Explanation& explanation, Instant now) const {
  const JobId id = explanation.view.job.id;
  const std::vector<schedule::Slot> slots = forecast(nodes_.scheduler(), now, id);
  const auto found = std::ranges::find(slots, id, &schedule::Slot::job);
  const schedule::Slot* slot = found != slots.end() ? &*found : nullptr;
  schedule::NodeSet wanted = slot != nullptr
                                 ? schedule::NodeSet(nodes_.size())
                                 : *nodes_.scheduler().queue.line_of(id)->first.shape.allowed;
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
  for (const auto& [other, running] : nodes_.machine().running()) {
    if ((slot != nullptr && running.until > slot->at) ||
        std::ranges::none_of(running.placement, is_wanted))
      continue;
    explanation.waits_for.push_back(state_.live(other).name);
    any_unlimited = any_unlimited || running.until == kNever;
  }
  if (slot == nullptr && any_unlimited)
    explanation.details.emplace_back(
        "its start cannot be foreseen, as jobs in its way have no time limit");
}

Result<protocol::Plan> Cluster::on(const Caller&, const protocol::ShowPlan&, Instant now) const {
  protocol::Plan plan;
  for (const schedule::Slot& slot : forecast(nodes_.scheduler(), now)) {
    Strings names;
    for (const schedule::NodePlacement& part : slot.placement)
      names.push_back(nodes_.at(part.node).config.name);
    plan.jobs.push_back({slot.job, slot.at, slot.until, std::move(names)});
  }
  return plan;
}

}  // namespace muster::controller
