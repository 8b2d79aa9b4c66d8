#pragma once

#include <functional>
#include <map>
#include <tuple>

#include "importer/audit.h"
#include "store/records.h"

namespace muster::importer {

/// The columns that `read_history` needs, and those that it can use.
inline constexpr std::string_view kSacctFormat =
    "JobID,JobIDRaw,User,UID,Account,Partition,QOS,State,ExitCode,Submit,Start,End,Timelimit,"
    "NodeList,AllocTRES,TotalCPU,MaxRSS,NTasks,NNodes,WorkDir,JobName";

/// Gives nothing for a user whom the name service does not know.
using FindUser = std::function<std::optional<schedule::UserInfo>(const std::string& name)>;

struct History {
  std::size_t jobs = 0;
  JobId last_id{};  ///< The highest of any job, whether it was taken or not.
  std::map<std::tuple<std::string, std::string, UserId>, store::UsageRecord> usage;
  std::map<std::string, std::optional<schedule::UserInfo>> users;
  std::vector<Note> notes;
};

/// Reads what `sacct --parsable2` printed, and passes each job that has ended to `take`. Of the
/// lines with one id, all count as usage, and the last is the job. Of an array's jobs, only the
/// first that is passed has `revision.submitted`.
Result<History> read_history(const std::string& path, std::string_view text,
                             const schedule::Policy& policy, const FindUser& find_user,
                             const std::function<Result<void>(model::Job)>& take);

/// The id that Slurm would give next, from the start of its file job_state.
std::optional<std::uint64_t> next_job_id_in(std::string_view job_state);

}  // namespace muster::importer
