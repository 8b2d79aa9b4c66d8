#include "controller/jobs/outcome.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

namespace muster::controller {

using store::JobRecord;
using store::Stop;
using verdict::Cause;

std::string clipped(std::string_view text) { return std::string(text.substr(0, 400)); }

store::Finding judge(const JobRecord& job, const Outcome& outcome) {
  const ExitStatus& status = *outcome.status;
  if (outcome.ran_out_of_time) {
    if (job.uncut_limit) return {Cause::kTimeLimit, "it reached the end of its booking"};
    return {Cause::kTimeLimit, "it reached its time limit of " +
                                   format_duration(job.request.time_limit.value_or(0ms))};
  }
  if (status.ok()) return {};
  // A shell passes on the death of its last command as 128 and the signal.
  const int signal = status.signal != 0 ? status.signal : status.code - 128;
  if (!is_crash_signal(signal)) return {Cause::kAppExit, "its script " + status.text()};
  return {signal == SIGILL ? Cause::kIllegalInstruction : Cause::kAppCrash,
          fmt::format("it crashed with {}", describe_signal(signal))};
}

store::Finding out_of_memory(const store::Seat& seat) {
  const std::uint64_t limit = seat.resources.memory_mib * kMiB;
  return {Cause::kOutOfMemory,
          fmt::format("it ran out of memory on {}{}", seat.node,
                      limit == 0 ? "" : ", where it had " + format_bytes(limit))};
}

bool may_be_victim(const JobRecord& job) {
  return job.stop == Stop::kFinished && job.finding.cause != Cause::kNone &&
         job.finding.cause != Cause::kTimeLimit && job.finding.cause != Cause::kOutOfMemory &&
         !job.request.outlives_nodes;
}

bool goes_on(const JobRecord& job, const Outcome& outcome) {
  const request::Job& asked = job.request;
  if (job.continuations >= asked.continuations || !asked.time_limit) return false;
  return outcome.ran_out_of_time ||
         (asked.warning &&
          elapsed(job, *job.ended) >=
              std::max(*asked.time_limit - asked.warning->before, *asked.time_limit / 10));
}

}  // namespace muster::controller
