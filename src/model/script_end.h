#pragma once

#include "model/job.h"

/// What the end of a script means for its job.
namespace muster::model {

/// Gives a verdict from the exit status and the time limit alone. `subject` is as in "its script".
ShortVerdict judge_exit(const Job& job, std::string_view subject, ExitStatus status,
                        bool ran_out_of_time);

/// Whether a script that has ended is to run again. After its warning it is expected to save its
/// work and exit, in whatever way.
bool continues(const Job& job, bool ran_out_of_time);

/// Whether its latest attempt was given up with no word of how its script ended.
bool awaits_late_result(const Job& job);

}  // namespace muster::model
