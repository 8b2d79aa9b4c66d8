// The calls that only ask.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "controller/cluster.h"
#include "controller/jobs/reasons.h"
#include "controller/state/usage.h"
#include "request/job_text.h"

namespace muster::controller {
namespace {

using store::JobRecord;
using store::JobState;

/// Keeps a page's reply, and the time that it takes from the event loop, small.
constexpr std::size_t kPageJobs = 1000;
constexpr std::size_t kPageBytes = 2 * kMiB;

/// The element that its owner would ask about: one that failed, or else one that waits.
std::optional<JobRecord> most_telling(const Books& books, const IdRange& range) {
  constexpr std::array kOrder{JobState::kFailed, JobState::kPending, JobState::kRunning,
                              JobState::kCancelled};
  const auto rank = [&](const JobRecord& job) {
    return std::ranges::find(kOrder, job.state) - kOrder.begin();
  };
  const bool none_failed = range.is_array() && books.array(range.own)->unsuccessful == 0;
  std::optional<JobRecord> best;
  for (JobId id = range.first; id <= range.last && (!best || rank(*best) > (none_failed ? 1 : 0));
       id = next(id)) {
    if (best && none_failed && books.at_hand(id) == nullptr) continue;
    auto job = books.job(id);
    if (job && (!best || rank(*job) < rank(*best))) best = std::move(job);
  }
  return best;
}

client::JobPage page_of_ended(const Books& books, Reasons& reasons, const Caller& caller,
                              const client::ListJobs& call, Instant since) {
  client::JobPage page;
  const auto endings = books.endings_after({since, call.after}, call.user, kPageJobs);
  for (const store::Ending& ending : endings) {
    auto job = books.job(ending.job);
    if (!job) continue;
    job->events.clear();
    page.jobs.push_back(reasons.view(std::move(*job), caller));
  }
  if (endings.size() == kPageJobs) {
    page.more_after = endings.back().job;
    page.more_since = endings.back().at;
  }
  return page;
}

}  // namespace

Result<client::JobPage> Cluster::on(const Caller& caller, const client::ListJobs& call,
                                    Instant now) const {
  Reasons reasons(nodes_, decisions_, now);
  if (call.ended_since) return page_of_ended(books_, reasons, caller, call, *call.ended_since);
  auto named = books_.resolve_all(call.jobs);
  if (!named) return fail(named.error());
  std::vector<IdRange> ranges = std::move(*named);
  const std::uint64_t last_id = number(books_.last_id());
  if (call.jobs.empty()) {
    ranges.push_back({.first = JobId{last_id - std::min(last_id, call.last.value_or(last_id)) + 1},
                      .last = books_.last_id()});
  }

  const bool with_history = call.with_history || !call.jobs.empty();
  client::JobPage page;
  JobId id = std::min(call.after, books_.last_id());
  std::size_t seen = 0;
  std::size_t bytes = 0;
  for (const IdRange& range : ranges) {
    for (id = std::max(id, JobId{number(range.first) - 1}); id < range.last;) {
      if (++seen > kPageJobs || bytes > kPageBytes) {
        page.more_after = id;
        return page;
      }
      const auto next_at_hand = books_.jobs().upper_bound(id);
      if (!with_history && next_at_hand == books_.jobs().end()) break;
      id = with_history ? next(id) : next_at_hand->first;
      auto job = books_.job(id);
      if (!job || job->user != call.user.value_or(job->user) ||
          (!with_history && is_over(job->state)))
        continue;
      job->events.clear();
      bytes += weight_of(job->request) + job->seats.size() * sizeof(store::Seat);
      page.jobs.push_back(reasons.view(std::move(*job), caller));
    }
  }
  return page;
}

Result<client::Explanation> Cluster::on(const Caller& caller, const client::Explain& call,
                                        Instant now) const {
  const auto range = books_.resolve(call.job);
  if (!range) return fail(range.error());
  const auto job = most_telling(books_, *range);
  if (!job) return fail({.cause = "the job's record cannot be read"});
  Reasons reasons(nodes_, decisions_, now);
  client::Explanation explanation{.view = reasons.view(*job, caller)};
  Strings& details = explanation.details;
  if (range->is_array()) {
    const store::ArrayRecord array = *books_.array(range->own);
    details.push_back(fmt::format(
        "of the array's {}, {} completed, {} did not, and {} are not over",
        count_of(array.size, "element"), array.size - array.unfinished - array.unsuccessful,
        array.unsuccessful, array.unfinished));
  }
  if (job->state != JobState::kPending) return explanation;
  for (const request::Dependency& dependency : job->unmet)
    explanation.waits_for.push_back(dependency.job);
  if (job->request.begin > now && !job->request.held && job->unmet.empty())
    explanation.expected_start = job->request.begin;
  const schedule::Queue::Entry* line = nodes_.scheduler().queue.line_of(job->id);
  if (line == nullptr) return explanation;

  for (std::string& part : reasons.explain_priority(job->id)) details.push_back(std::move(part));
  const std::vector<schedule::Slot> slots = forecast(nodes_.scheduler(), now, job->id);
  const auto found = std::ranges::find(slots, job->id, &schedule::Slot::job);
  const auto slot = found != slots.end() ? std::optional(*found) : std::nullopt;
  schedule::NodeSet wanted = slot ? schedule::NodeSet(nodes_.size()) : *line->first.shape.allowed;
  if (slot) {
    explanation.expected_start = slot->at;
    for (const schedule::Share& share : slot->placement) wanted[number(share.node)] = true;
  }
  using enum client::Obstacle;
  constexpr std::array kOfTheCalendar{kTimeOfDay, kBooking, kBookedByOthers, kMaintenance};
  if (std::ranges::count(kOfTheCalendar, explanation.view.obstacle) != 0) return explanation;
  bool any_unlimited = false;
  for (const auto& [id, holding] : nodes_.machine().running()) {
    const auto is_wanted = [&](const schedule::Share& share) {
      return bool{wanted[number(share.node)]};
    };
    if ((slot && holding.until > slot->at) || std::ranges::none_of(holding.placement, is_wanted))
      continue;
    explanation.waits_for.push_back(books_.at_hand(id)->name);
    any_unlimited = any_unlimited || holding.until == kNever;
  }
  if (!slot && any_unlimited)
    details.emplace_back("its start cannot be foreseen, as jobs in its way have no time limit");
  return explanation;
}

Result<request::Payload> Cluster::on(const Caller& caller, const client::ShowScript& call,
                                     Instant) const {
  const auto ranges = own_jobs(caller, {call.job});
  if (!ranges) return fail(ranges.error());
  auto payload = books_.payload(books_.job(ranges->front().first)->name.id);
  if (!payload)
    return fail({.cause = fmt::format("the script of job {} is no longer kept",
                                      format_job_name(call.job))});
  return std::move(*payload);
}

Result<client::Description> Cluster::on(const Caller&, const client::Describe&, Instant) const {
  client::Description described{config_.controller, {}, books_.last_id(), config_.max_jobs};
  for (const schedule::QueuePolicy& queue : config_.policy.queues) {
    described.queues.push_back({queue.name, queue.default_time, queue.max_time, queue.priority});
  }
  return described;
}

Result<client::Plan> Cluster::on(const Caller&, const client::ShowPlan&, Instant now) const {
  client::Plan plan;
  for (const schedule::Slot& slot : forecast(nodes_.scheduler(), now)) {
    Strings names;
    for (const schedule::Share& share : slot.placement)
      names.push_back(nodes_.at(share.node).config.name);
    plan.jobs.push_back({slot.job, slot.at, slot.until, std::move(names)});
  }
  return plan;
}

Result<client::UsageReport> Cluster::on(const Caller&, const client::ReportUsage& call,
                                        Instant now) const {
  return report_usage(call, config_, books_, nodes_, now);
}

Result<client::BookingList> Cluster::on(const Caller& caller, const client::ListBookings& call,
                                        Instant now) const {
  return bookings_.list(caller, call, now);
}

Result<client::NodeList> Cluster::on(const Caller&, const client::ListNodes&, Instant) const {
  return client::NodeList{care_.with_health(nodes_.views())};
}

}  // namespace muster::controller
