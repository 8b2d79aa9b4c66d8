#pragma once

#include <cstdint>

#include "verdict/run_record.h"

namespace muster::verdict {

/// How likely it is that a failure began the trouble, and did not follow from it. The first report
/// to arrive is not always the cause, so order only settles ties.
enum class Suspicion : std::uint8_t {
  kNone,
  kAfterFinalize,  ///< It can have harmed no other rank.
  kEcho,           ///< What victims die of: SIGPIPE, or a crash in the MPI library, heard second.
  kLibraryAbort,   ///< The MPI library met an error, most often the loss of a peer.
  kAbort,          ///< Victims abort too, whereas they never just exit.
  kOwnEnd,         ///< It exited, or was ended, without telling us.
  kKilled,         ///< SIGKILL: alone it is the cause, but it is also how a host's death begins.
  kLostHost,
  kCertain,  ///< Nothing that another rank did could have led to this.
};

/// The place of `suspicion` on the scale. The report with the highest degree is blamed.
int degree_of(Suspicion suspicion);

/// `is_first` says whether no other failure was heard of before this one.
Suspicion suspicion_of(const RankReport& report, bool world_in_mpi, bool is_first);

/// The signal that killed the program, even if a wrapper script turned it into an exit status.
int fatal_signal(const RankReport& report);

}  // namespace muster::verdict
