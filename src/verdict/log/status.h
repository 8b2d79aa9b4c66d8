#pragma once

#include <optional>

#include "base/signals.h"
#include "verdict/log/recogniser.h"

namespace muster::verdict::log {

struct Meaning {
  Role role;
  Cause cause;
  std::optional<Blame> blame;
  std::optional<ExitStatus> status;
};

/// What a line says. Most rules state it outright. For a status, the signal or the exit code
/// decides, and decides alike under every launcher.
Meaning meaning_of(const RuleMatch& match);

}  // namespace muster::verdict::log
