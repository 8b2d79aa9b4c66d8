#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "base/fields.h"
#include "base/ids.h"
#include "base/units.h"

namespace muster::shepherd::stacks {

/// What a shepherd or a keeper's probe asks of muster-stack, on its stdin. The answer is a list of
/// RankSample, or with `look_for` one of StackLooks.
struct StackQuery {
  struct Target {
    ProcessId process;
    std::vector<pid_t> family;  ///< The rank's process, and then its descendants.
    MUSTER_FIELDS({1, process}, {2, family})
  };

  std::vector<Target> targets;
  pid_t crashed_thread = 0;  ///< If set, the one target has one process, held by libmuster-watch.
  Duration watch{};
  bool follow_calls = false;
  std::optional<Duration> look_for;  ///< With 0, each stack is looked at once.
  std::optional<UserId> user;        ///< Whom to become first.
  std::optional<std::uint32_t> group;
  MUSTER_FIELDS({1, targets}, {2, crashed_thread}, {3, watch}, {4, follow_calls}, {5, look_for},
                {6, user}, {7, group})
};

}  // namespace muster::shepherd::stacks
