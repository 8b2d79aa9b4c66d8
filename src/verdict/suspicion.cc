#include "verdict/suspicion.h"

#include <csignal>

#include "verdict/frames.h"

namespace muster::verdict {

int degree_of(Suspicion suspicion) {
  switch (suspicion) {
    case Suspicion::kNone:
      return 0;
    case Suspicion::kAfterFinalize:
      return 1;
    case Suspicion::kEcho:
      return 2;
    case Suspicion::kLibraryAbort:
      return 3;
    case Suspicion::kAbort:
      return 4;
    case Suspicion::kOwnEnd:
      return 5;
    case Suspicion::kKilled:
      return 6;
    case Suspicion::kLostHost:
      return 7;
    case Suspicion::kCertain:
      return 8;
  }
  return 0;
}

int fatal_signal(const RankReport& report) {
  if (!report.status) return 0;
  const int passed_on = report.status->code - 128;
  const bool is_proven = !report.stack.empty()
                             ? is_crash_signal(passed_on)
                             : passed_on == SIGKILL && !report.memory_kill.empty();
  return is_proven ? passed_on : report.status->signal;
}

Suspicion suspicion_of(const RankReport& report, bool world_in_mpi, bool is_first) {
  if (report.signalled_by_us) return Suspicion::kNone;
  if (report.problem || !report.memory_kill.empty()) return Suspicion::kCertain;
  if (report.abort_code) {
    // MPICH's own error codes are far larger than any exit status.
    const bool is_librarys = *report.abort_code > 255 || *report.abort_code < -255;
    return is_librarys ? Suspicion::kLibraryAbort : Suspicion::kAbort;
  }
  if (!report.status) return Suspicion::kNone;

  const int signal = fatal_signal(report);
  if (report.mpi == MpiState::kSingleton) return Suspicion::kCertain;
  if (signal == SIGKILL) return Suspicion::kKilled;
  if (report.mpi == MpiState::kFinalised) {
    return report.status->ok() ? Suspicion::kNone : Suspicion::kAfterFinalize;
  }
  if (is_crash_signal(signal) && !mpi_entry(report.stack)) {
    // An uncaught exception about a lost peer ends in SIGABRT.
    return signal == SIGABRT ? Suspicion::kOwnEnd : Suspicion::kCertain;
  }
  if (signal != 0) return is_first ? Suspicion::kOwnEnd : Suspicion::kEcho;
  // Even with status 0, it has left the others waiting.
  const bool is_awaited = world_in_mpi || report.mpi == MpiState::kInitialised;
  return !report.status->ok() || is_awaited ? Suspicion::kOwnEnd : Suspicion::kNone;
}

}  // namespace muster::verdict
