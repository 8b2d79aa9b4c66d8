#pragma once

#include "model/job.h"

/// What the end of a script means for its job.
namespace muster::model {

/// Gives a verdict from the exit status and the time limit alone. `subject` is as in "its script".
ShortVerdict judge_exit(const Job& job, std::string_view subject, ExitStatus status,
                        bool ran_out_of_time);

/// The same from the status alone.
ShortVerdict judge_status(std::string_view subject, ExitStatus status);

/// The one line for the job's owner, where the first failure adds to what Muster observed.
/// Otherwise it is empty.
ShortVerdict judge_by_first_failure(const ShortVerdict& observed, const FirstFailure& failure);

/// Starts the verdict on a job that ended well after something in it had failed.
inline constexpr std::string_view kCompletedThough = "completed, though ";

/// Joins the time limit to what a probe found just before it.
inline constexpr const char* kHavingHung = ", having hung: ";

/// Whether a script that has ended is to run again. After its warning it is expected to save its
/// work and exit, in whatever way.
bool continues(const Job& job, bool ran_out_of_time);

/// Whether its latest attempt was given up with no word of how its script ended.
bool awaits_late_result(const Job& job);

}  // namespace muster::model
