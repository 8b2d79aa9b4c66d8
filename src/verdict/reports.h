#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fields.h"
#include "base/ids.h"
#include "base/signals.h"
#include "model/usage.h"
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
  bool is_of_login = false;  ///< The user's own login scripts are at fault.
  MUSTER_FIELDS({1, cause}, {2, text}, {3, missing}, {4, advice}, {5, is_bad_name},
                {6, is_of_login})
};

enum class MpiState : std::uint8_t {
  kUnused = 0,
  kInitialised = 1,
  kFinalised = 2,
  kSingleton = 3,  ///< It called MPI_Init, and its library never spoke to us.
};

/// How a rank ended, or that it has asked for the job to end.
struct RankReport {
  static constexpr std::string_view kKind = "rank-report";
  ProcessId process;
  std::optional<ExitStatus> status;  ///< Nothing while it still runs.
  MpiState mpi = MpiState::kUnused;
  std::optional<int> abort_code;
  std::optional<HostProblem> problem;  ///< It could not be started, or speaks a PMI that we do not.
  bool signalled_by_us = false;        ///< We had asked it to end, so its end explains nothing.
  std::string memory_kill;             ///< The kernel's evidence that it was killed for memory.
  bool was_within_memory = false;      ///< If so, it was the host that ran out, and not the job.
  bool shared_memory_full = false;
  Stack stack;  ///< Where it crashed.
  model::Usage usage;

  MUSTER_FIELDS({1, process}, {2, status}, {3, mpi}, {4, abort_code}, {5, problem},
                {6, signalled_by_us}, {7, memory_kill}, {8, shared_memory_full}, {9, stack},
                {11, was_within_memory}, {12, usage})
};

}  // namespace muster::verdict
