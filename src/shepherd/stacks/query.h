#pragma once

#include <sys/types.h>

#include <vector>

#include "base/fields.h"
#include "base/ids.h"
#include "base/units.h"

namespace muster::shepherd::stacks {

/// What a shepherd asks of muster-stack, on its stdin. The answer is a list of RankSample.
struct StackQuery {
  struct Target {
    ProcessId process;
    std::vector<pid_t> family;  ///< The rank's process, and then its descendants.
    MUSTER_FIELDS({1, process}, {2, family})
  };

  std::vector<Target> targets;
  pid_t crashed_thread = 0;  ///< If set, the one target has one process, held by libmuster-watch.
  Duration watch{};
  bool follow_mpi_calls = false;
  MUSTER_FIELDS({1, targets}, {2, crashed_thread}, {3, watch}, {4, follow_mpi_calls})
};

}  // namespace muster::shepherd::stacks
