#pragma once

#include "verdict/log/findings.h"
#include "verdict/reading.h"

namespace muster::verdict::log {

/// Finds the root cause and its culprit, and puts them, the proof and the fallout into words.
Reading explain(const Findings& findings, End end);

}  // namespace muster::verdict::log
