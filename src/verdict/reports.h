#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fields.h"
#include "base/ids.h"
#include "base/signals.h"
#include "verdict/stacks.h"
#include "verdict/verdict.h"

/// What shepherds see, and send to the leader as evidence.
namespace muster::verdict {

/// Why a host is not fit to run the job.
struct HostProblem {
  Cause cause = Cause::kLaunchConnect;
  std::string text;     ///< Names no host, so that hosts with the same problem fold into one line.
  std::string missing;  ///< The file that is absent, for the leader to look for.
  std::string advice;
  bool is_bad_name = false;  ///< There is no such host.
  MUSTER_FIELDS(cause, text, missing, advice, is_bad_name)
};

enum class MpiState : std::uint8_t {
  kUnused,
  kInitialised,
  kFinalised,
  kSingleton,  ///< It called MPI_Init, and its library never spoke to us.
};

/// How a rank ended, or that it has asked for the job to end.
struct RankReport {
  ProcessId process;
  std::optional<ExitStatus> status;  ///< Nothing while it still runs.
  MpiState mpi = MpiState::kUnused;
  std::optional<int> abort_code;
  std::optional<HostProblem> problem;  ///< It could not be started, or speaks a PMI that we do not.
  bool signalled_by_us = false;        ///< We had asked it to end, so its end explains nothing.
  std::string memory_kill;             ///< The kernel's evidence that it was killed for memory.
  bool shared_memory_full = false;
  Stack stack;             ///< Where it crashed.
  std::string last_words;  ///< The end of its stderr.

  MUSTER_FIELDS(process, status, mpi, abort_code, problem, signalled_by_us, memory_kill,
                shared_memory_full, stack, last_words)
};

}  // namespace muster::verdict
