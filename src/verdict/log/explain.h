#pragma once

#include "verdict/log/findings.h"
#include "verdict/verdict.h"

namespace muster::verdict::log {

/// Finds the root cause and its culprit, and puts them, the proof and the fallout into words.
Verdict explain(const Findings& findings);

}  // namespace muster::verdict::log
