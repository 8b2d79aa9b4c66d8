#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

namespace muster::cli {

/// What Slurm and the file system still hold of a job.
struct SlurmJob {
  std::string state;   ///< Such as RUNNING or TIMEOUT. Empty if Slurm has forgotten the job.
  std::string source;  ///< The command that gave the record.
  std::string record;  ///< Lines such as "JobId=12 JobState=TIMEOUT ExitCode=0:15".
  Strings logs;
  Strings notes;
};

/// "146557", or "146557_3" for a task of an array.
bool is_slurm_job_id(std::string_view text);

/// Asks scontrol, which knows recent jobs, and sacct, which needs accounting. Failing both, looks
/// for logs named after the job in the current directory. Of an array, takes a task that failed.
Result<SlurmJob> find_slurm_job(const std::string& id);

}  // namespace muster::cli
