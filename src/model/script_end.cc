#include "model/script_end.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

namespace muster::model {

ShortVerdict judge_exit(const Job& job, std::string_view subject, ExitStatus status,
                        bool ran_out_of_time) {
  if (ran_out_of_time) {
    if (job.attempt().cut_limit) return {Cause::kTimeLimit, "it reached the end of its booking"};
    return {Cause::kTimeLimit,
            "it reached its time limit of " + format_duration(job.time_limit().value_or(0ms))};
  }
  return judge_status(subject, status);
}

ShortVerdict judge_status(std::string_view subject, ExitStatus status) {
  if (status.ok()) return {};
  // A shell passes on the death of its last command as 128 and the signal.
  const int signal = status.signal != 0 ? status.signal : status.code - 128;
  if (signal == SIGKILL)
    return {Cause::kUnknown, "it was killed by SIGKILL, which Muster did not send"};
  if (!is_crash_signal(signal))
    return {Cause::kAppExit, fmt::format("{} {}", subject, status.text())};
  return {signal == SIGILL ? Cause::kIllegalInstruction : Cause::kAppCrash,
          "it crashed with " + describe_signal(signal)};
}

ShortVerdict judge_by_first_failure(const ShortVerdict& observed, const FirstFailure& failure) {
  const Cause cause = failure.verdict.cause;
  const auto followed_by = [&](const std::string& later) {
    return ShortVerdict{cause, fmt::format("{}; later, {}", failure.text(), later)};
  };
  switch (observed.cause) {
    case Cause::kNone:
      return {cause, std::string(kCompletedThough) + failure.text()};
    case Cause::kTimeLimit:
      if (failure.is_of_launch && failure.was_hung)
        return followed_by(observed.summary + kHavingHung + failure.later);
      if (failure.is_of_launch)
        return cause == Cause::kTimeLimit ? ShortVerdict{} : followed_by(observed.summary);
      if (failure.was_hung)
        return {observed.cause, observed.summary + kHavingHung + failure.verdict.headline()};
      return {observed.cause,
              fmt::format("{}, after printing: {}", observed.summary, failure.verdict.last_words)};
    case Cause::kOutOfMemory:
      // Which came first is not known, but a kill explains an error and an error explains no kill.
      if (!failure.is_of_launch || cause == Cause::kOutOfMemory || cause == Cause::kUnknown)
        return {};
      return {observed.cause, fmt::format("{}; {}", observed.summary, failure.text())};
    default:
      if (!failure.later.empty()) return followed_by(failure.later);
      return {cause, failure.step.value_or(0) == 0 ? failure.verdict.headline() : failure.text()};
  }
}

bool continues(const Job& job, bool ran_out_of_time) {
  const JobSpec& spec = job.spec();
  const auto limit = job.time_limit();
  if (job.continuations >= spec.continuations || !limit) return false;
  return ran_out_of_time ||
         (spec.warning && elapsed(job.attempt(), *job.attempt().ended) >=
                              std::max(*limit - spec.warning->before, *limit / 10));
}

bool awaits_late_result(const Job& job) {
  if (holds_nodes(job.state) || job.attempts.empty()) return false;
  const Attempt& last = job.attempts.back();
  // A job that was cancelled and then requeued is meant to run again.
  const bool was_given_up = last.stop == StopReason::kNodeLost ||
                            (last.stop == StopReason::kCancelled && !last.was_requeued);
  return was_given_up && last.is_launched && !last.status;
}

}  // namespace muster::model
