#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "verdict/run_record.h"

namespace muster::verdict {

// Exit codes that are not the culprit's own.
inline constexpr int kExitBadUsage = 2;
inline constexpr int kExitMachinesFailed = 75;
inline constexpr int kExitOutOfTime = 124;
inline constexpr int kExitMissing = 127;

struct Judgement {
  Verdict verdict;
  int exit_code = 0;
  std::optional<ProcessId> may_have_written;  ///< A culprit whose reason may be in a file.
  bool hung_after_exception = false;  ///< The program had failed, and then did not manage to end.
};

/// The verdict on a run whose ranks were started.
Judgement judge_run(const RunRecord& record, const ReadLog& read_log);

/// The verdict on a job whose ranks have all stopped making progress.
Verdict judge_hang(const Hang& hang);

/// Whether no rank makes progress. One that waits for its GPU may have a long kernel there, unless
/// it uses NCCL and some other rank has not come to the collective.
bool has_hung(const Hang& hang);

/// For a job that has not hung, but may have. Says whom the ranks wait for, if all of them but one
/// have stayed in a call, or that they wait for their GPUs.
std::optional<std::string> describe_hold_up(const Hang& hang);

struct AbsentHost {
  std::string host;
  HostProblem problem;
};

/// The verdict on a roll call that failed. Hosts with the same problem are folded together.
/// `where_is` may give a sentence on where the leader has a file that they lack.
Judgement judge_roll_call(std::span<const AbsentHost> absent, std::size_t hosts_called,
                          const std::function<std::string(const HostProblem&)>& where_is);

/// "n[1-3]: /dev/shm is full", a line for each problem, the commonest first.
Strings fold_problems(std::span<const AbsentHost> absent);

int exit_code_for(Cause cause);

}  // namespace muster::verdict
