#include "verdict/judge_job.h"

namespace muster::verdict {
namespace {

model::FirstFailure with_what_followed(model::FirstFailure step,
                                       const model::ShortVerdict& observed, const Reading& output) {
  Verdict& verdict = step.verdict;
  // A site's rule may know the words.
  if (output.is_of_launch && is_generic(verdict.cause) && explains_itself(output)) {
    adopt_cause(verdict, output.verdict);
    if (verdict.last_words.empty()) verdict.last_words = output.verdict.last_words;
  }
  if (step.later.empty()) step.later = output.later;
  // A script passes on the signal that ended a step, which is then no second failure.
  const bool step_exited = verdict.cause == Cause::kAppExit || verdict.cause == Cause::kAppAbort;
  if (step.later.empty() && step_exited && observed.cause != Cause::kAppExit)
    step.later = observed.summary;
  // If the script has sent the launch's verdict elsewhere, the order is not known.
  if (!output.is_of_launch && output.alarm == Alarm::kError &&
      output.verdict.last_words != verdict.last_words)
    verdict.notes.push_back("the job's output also shows: " + output.verdict.headline());
  return step;
}

}  // namespace

model::FirstFailure first_failure_of(const model::ShortVerdict& observed,
                                     const std::optional<model::FirstFailure>& step,
                                     const Reading& output) {
  if (step && !output.has_later_launch) return with_what_followed(*step, observed, output);
  const Cause cause = output.verdict.cause;
  const bool is_by_rule =
      output.is_of_launch || (!output.finding.empty() && cause != Cause::kUnknown);
  if (is_by_rule && cause != Cause::kNone) {
    model::FirstFailure failure{.verdict = output.verdict, .later = step ? step->text() : ""};
    // The shell's one line on a crash does not show what kind of program it was.
    if (observed.cause == Cause::kAppCrash && cause == observed.cause &&
        output.verdict.last_words.empty() && !output.is_of_launch)
      failure.verdict.advice.clear();
    return failure;
  }

  Verdict verdict{.cause = observed.cause, .summary = observed.summary};
  if (observed.cause == Cause::kAppExit) {
    verdict.advice = kAdviceOnSilence;
    add_reading(verdict, output);
    if (is_generic(cause)) verdict.cause = cause;
  } else if (output.alarm == Alarm::kError) {
    verdict.summary += kAfterPrinting;
    verdict.last_words = output.verdict.last_words;
  }
  if (!verdict.last_words.empty()) verdict.evidence = output.verdict.evidence;
  return {verdict};
}

std::optional<model::FirstFailure> error_before_time_limit(const Reading& output) {
  if (output.alarm != Alarm::kError || output.verdict.last_words.empty()) return std::nullopt;
  model::FirstFailure failure{output.verdict};
  failure.verdict.advice = kAdviceOnStall;
  return failure;
}

}  // namespace muster::verdict
