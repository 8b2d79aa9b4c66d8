#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

/// Finds a job of a site's own batch system.
namespace muster::cli {

/// What the batch system and the file system still hold of a job.
struct SiteJob {
  std::string unfinished;  ///< "running", "pending" or "suspended", unless it has ended.
  std::string source;      ///< The command that gave the record.
  std::string record;      ///< Lines such as "JobId=12 JobState=TIMEOUT". Empty if it is forgotten.
  std::string complaint;   ///< Why there is no record, if a command said so.
  Strings logs;
  Strings notes;
};

/// "146557", or "146557_3" for a task of an array.
bool is_slurm_job_id(std::string_view text);

/// "2.head" or "2[3].head", in which the server may be left out.
bool is_pbs_job_id(std::string_view text);

/// Asks scontrol, which knows recent jobs, and sacct, which needs accounting. Of an array, it takes
/// a task that failed.
SiteJob find_slurm_job(const std::string& id);

/// Asks qstat, as OpenPBS or as TORQUE answers. Of an array, it takes a subjob that failed.
SiteJob find_pbs_job(const std::string& id);

/// Asks whichever of the two the id may belong to. If neither remembers the job, it looks for logs
/// named after it in the current directory.
Result<SiteJob> find_site_job(const std::string& id);

/// The output of one of the site's commands. The error holds the first line of its complaint.
Result<std::string> ask_site(const Strings& command);

/// Adds the job's logs: the files at `paths`, or else those in `folder` or the current directory
/// that have `id` in their names.
void add_logs(SiteJob& job, const Strings& paths, const std::string& folder, std::string_view id);

}  // namespace muster::cli
