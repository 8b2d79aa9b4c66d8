#include "client/overview.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "client/listing.h"
#include "os/self.h"

namespace muster::client {
namespace {

constexpr std::uint32_t kMostWaiting = 500;
constexpr std::size_t kMostPlanned = 500;
constexpr std::uint32_t kMostEnded = 300;

Result<std::map<JobId, protocol::JobView>> look_up_jobs(client::Client& cluster,
                                                        std::vector<JobId> ids) {
  constexpr std::size_t kNamesPerCall = 1000;
  std::ranges::sort(ids);
  std::map<JobId, protocol::JobView> views;
  const auto keep = [&](protocol::JobView& view) { views[view.job.id] = std::move(view); };
  model::JobNames names;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    names.push_back({ids[i]});
    if (names.size() < kNamesPerCall && i + 1 < ids.size()) continue;
    const auto listed = for_each_job(cluster, {.jobs = std::exchange(names, {})}, keep);
    if (!listed) return fail(listed.error());
  }
  return views;
}

/// The controller plans afresh each time, which can take tens of milliseconds. So all who watch
/// through one process share a plan, for ten times as long as it took to make.
Result<protocol::Plan> recent_plan(client::Client& cluster) {
  using Clock = std::chrono::steady_clock;
  static std::mutex mutex;
  static protocol::Plan plan;
  static Clock::time_point good_until;
  const std::lock_guard lock(mutex);
  const auto began = Clock::now();
  if (began < good_until) return plan;
  auto fresh = cluster.call(protocol::ShowPlan{});
  if (!fresh) return fresh;
  plan = std::move(*fresh);
  if (plan.jobs.size() > kMostPlanned) plan.jobs.resize(kMostPlanned);
  good_until = began + std::min<Clock::duration>(10 * (Clock::now() - began), 5s);
  return plan;
}

/// Among those with no expected start, jobs that are held or the like come last.
auto place_in_line(const Overview::Waiting& row) {
  const auto& priority = row.view.priority;
  return std::tuple(row.expected_start.value_or(kNever), !priority,
                    priority ? -priority->level() : 0, row.view.job.id);
}

}  // namespace

Result<Overview> fetch_overview(client::Client& cluster, std::optional<UserId> only) {
  auto nodes = cluster.call(protocol::ListNodes{});
  if (!nodes) return fail(nodes.error());
  auto survey = cluster.call(protocol::SurveyJobs{only, kMostWaiting});
  if (!survey) return fail(survey.error());
  const auto plan = recent_plan(cluster);
  if (!plan) return fail(plan.error());

  std::vector<JobId> ids = survey->started;
  std::map<JobId, std::uint64_t> counts;
  for (const auto& [first, count] : survey->waiting) {
    ids.push_back(first);
    counts[first] = count;
  }
  for (const protocol::PlannedJob& slot : plan->jobs) ids.push_back(slot.job);
  auto views = look_up_jobs(cluster, std::move(ids));
  if (!views) return fail(views.error());

  Overview overview{.now = os::now(),
                    .nodes = std::move(nodes->nodes),
                    .left_out = survey->left_out,
                    .queues = std::move(survey->queues),
                    .last_id = survey->last_id};
  std::map<JobId, Instant> starts;
  for (const protocol::PlannedJob& slot : plan->jobs) {
    const auto found = views->find(slot.job);
    if (found == views->end() || found->second.job.state != model::JobState::kPending) continue;
    overview.planned.push_back({found->second, slot});
    starts[slot.job] = slot.start;
  }
  // Any of them may have started or ended since the survey.
  JobId last_submission{};
  for (auto& [id, view] : *views) {
    const model::Job& job = view.job;
    if (is_over(job.state)) continue;
    if (job.state != model::JobState::kPending) {
      overview.started.push_back(std::move(view));
      continue;
    }
    if (job.user != only.value_or(job.user) ||
        std::exchange(last_submission, job.name.id) == job.name.id) {
      continue;
    }
    // A job too new for the survey's list is still shown if it is soon to start.
    if (!counts.contains(id) && overview.left_out != 0) --overview.left_out;
    const auto start = starts.contains(id) ? std::optional(starts[id]) : std::nullopt;
    overview.waiting.push_back({std::move(view), counts.contains(id) ? counts[id] : 1, start});
  }
  std::ranges::sort(overview.waiting, {}, place_in_line);
  return overview;
}

Result<std::vector<EndedJob>> fetch_ended(client::Client& cluster, std::optional<UserId> only) {
  const auto survey = cluster.call(protocol::SurveyJobs{.user = only, .most_ended = kMostEnded});
  if (!survey) return fail(survey.error());
  std::vector<JobId> ids;
  for (const auto& [latest, count] : survey->ended) ids.push_back(latest);
  auto views = look_up_jobs(cluster, std::move(ids));
  if (!views) return fail(views.error());

  std::vector<EndedJob> ended;
  for (const auto& [latest, count] : survey->ended) {
    // It may have been requeued since the survey.
    const auto found = views->find(latest);
    if (found != views->end() && is_over(found->second.job.state))
      ended.push_back({std::move(found->second), count});
  }
  return ended;
}

}  // namespace muster::client
