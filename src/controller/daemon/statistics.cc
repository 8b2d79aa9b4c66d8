#include "controller/daemon/statistics.h"

#include <algorithm>
#include <set>

namespace muster::controller {
namespace {

constexpr std::size_t kMostUsers = 10'000;

void add(protocol::Timing& timing, StatisticsCounter::Moment began) {
  timing.last_us = static_cast<std::uint64_t>((std::chrono::steady_clock::now() - began) / 1us);
  timing.longest_us = std::max(timing.longest_us, timing.last_us);
  timing.total_us += timing.last_us;
  ++timing.count;
}

}  // namespace

void StatisticsCounter::on_call(std::string_view kind, UserId user, Moment began) {
  add(by_kind_[kind], began);
  if (by_user_.size() < kMostUsers || by_user_.contains(user)) add(by_user_[user], began);
}

void StatisticsCounter::on_pass(const schedule::Decisions& decisions, std::size_t queued,
                                Instant now, Moment began) {
  add(counted_.passes, began);
  counted_.last_pass = now;
  counted_.last_queue_length = queued;
  counted_.jobs.started += decisions.starts.size();
  counted_.jobs.backfilled += decisions.backfilled;
}

void StatisticsCounter::on_saved(const store::Changes& changes, Moment began) {
  add(counted_.saves, began);
  std::set<JobId> submissions;
  for (const store::Submission* one : changes.submissions) submissions.insert(one->id);
  // A job leaves the controller's memory with the save that has its end.
  for (const store::ChangedJob& one : changes.jobs) {
    if (submissions.contains(one.job->name.id)) ++counted_.jobs.submitted;
    if (one.job->state == model::JobState::kCompleted) ++counted_.jobs.completed;
    if (one.job->state == model::JobState::kCancelled) ++counted_.jobs.cancelled;
    if (one.job->state == model::JobState::kFailed) ++counted_.jobs.failed;
  }
}

protocol::Statistics StatisticsCounter::report(Instant now) const {
  protocol::Statistics report = counted_;
  report.now = now;
  for (const auto& [kind, timing] : by_kind_) report.calls.push_back({std::string(kind), timing});
  for (const auto& [user, timing] : by_user_) report.callers.push_back({user, timing});
  return report;
}

}  // namespace muster::controller
