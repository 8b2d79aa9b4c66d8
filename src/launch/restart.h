#pragma once

#include <optional>

#include "verdict/judge.h"

namespace muster::launch {

/// How the ranks are to be started again.
struct Restart {
  Strings suspects;        ///< The hosts to do without. A hang may single out none.
  bool must_wait = false;  ///< A host that is out of reach may still be ending its ranks.
};

/// Nothing unless the failure is one that another try, on other hosts, may well not meet. A fault
/// of the program's own never is. `on_hang` says whether the user has asked to count a hang.
std::optional<Restart> restart_after(const verdict::Judgement& judgement,
                                     const verdict::RunRecord& record, bool on_hang);

}  // namespace muster::launch
