#pragma once

#include "agent/attempt_file.h"
#include "dialect/job_variables.h"

namespace muster::agent {

/// Marks an attempt's processes, so that they can be found where there is no cgroup.
inline constexpr const char* kTokenVariable = "MUSTER_JOB_TOKEN";

inline constexpr const char* kGpusVariable = "MUSTER_JOB_GPUS";

/// The attempt's processes: those in its cgroup or, if it has none, those with kTokenVariable.
std::vector<pid_t> marked_processes(const Assignment& assignment);

/// The MUSTER_ variables that describe an attempt, and those that hand it its GPUs.
Environment variables_of(const Assignment& assignment);

/// The same for a prolog or an epilog, which runs outside the job and sees all of the GPUs.
Environment hook_variables_of(Assignment assignment);

/// The submitter's variables, without any that describe another job, and with this attempt's.
Environment job_environment(const Assignment& assignment, Environment submitted);

}  // namespace muster::agent
