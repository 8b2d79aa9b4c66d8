#include "controller/health/job_failures.h"

#include <fmt/core.h>

#include <cmath>

namespace muster::controller {
namespace {

bool died_by_itself(const model::Attempt& attempt) {
  const model::Cause cause = attempt.verdict.cause;
  return attempt.stop == model::StopReason::kFinished &&
         (cause == model::Cause::kAppExit || cause == model::Cause::kAppCrash ||
          cause == model::Cause::kIllegalInstruction);
}

}  // namespace

std::optional<std::string> BlackHoles::on_ended(const model::Job& job) {
  constexpr Duration kAtOnce = 30s;
  constexpr std::size_t kRemembered = 200;
  constexpr std::size_t kLeastUsers = 3;
  constexpr std::uint32_t kLeastJobs = 4;
  constexpr double kUsualFailureRate = 0.2;
  constexpr double kTooUnlikely = 1e-3;

  const model::Attempt& attempt = job.attempt();
  const std::string& node = attempt.allocation.front().node;
  const bool failed = died_by_itself(attempt) && elapsed(attempt, *attempt.ended) < kAtOnce;
  latest_.emplace_back(node, failed);
  if (latest_.size() > kRemembered) latest_.pop_front();
  if (!failed) {
    forget(node);
    return std::nullopt;
  }
  Streak& streak = streaks_[node];
  streak.users.insert(job.user);
  if (++streak.jobs < kLeastJobs || streak.users.size() < kLeastUsers) return std::nullopt;

  // With nothing to compare with, the usual rate counts as one job.
  double jobs = 1;
  double failures = kUsualFailureRate;
  for (const auto& [other, has_failed] : latest_) {
    if (other == node) continue;
    ++jobs;
    if (has_failed) ++failures;
  }
  if (std::pow(failures / jobs, streak.jobs) > kTooUnlikely) return std::nullopt;
  std::string diagnosis =
      fmt::format("{} jobs of {} users failed at once in a row; the last, job {}, {}", streak.jobs,
                  streak.users.size(), number(job.id), attempt.status->text());
  forget(node);
  return diagnosis;
}

std::optional<model::event::FaultFound> explain_with(const model::Job& job, const std::string& node,
                                                     const health::Clue& clue) {
  using model::Cause;
  constexpr Duration kLongestLead = 5min;
  constexpr Duration kClockSlack = 2s;
  const model::Attempt& attempt = job.attempt();
  const Instant ended = *attempt.ended;
  const bool ran_out_of_time = attempt.verdict.cause == Cause::kTimeLimit;
  const bool is_relevant = clue.cause == Cause::kGpu ? attempt.allocation.front().resources.gpus > 0
                           : clue.cause == Cause::kFabric ? attempt.allocation.size() > 1
                                                          : true;
  if (!(died_by_itself(attempt) || (ran_out_of_time && clue.cause == Cause::kFilesystem)) ||
      !is_relevant || clue.at + kClockSlack < *attempt.started || ended - clue.at > kLongestLead ||
      (clue.is_exact && clue.at > ended + kClockSlack)) {
    return std::nullopt;
  }
  const auto lead = std::chrono::round<std::chrono::seconds>(ended - clue.at);
  const std::string text = fmt::format(
      "{} {} {}", node, clue.text,
      !clue.is_exact ? "at about that time"
      : lead <= 0s   ? "just before"
                     : count_of(static_cast<std::size_t>(lead.count()), "second") + " earlier");
  return model::event::FaultFound{clue.cause, text};
}

}  // namespace muster::controller
