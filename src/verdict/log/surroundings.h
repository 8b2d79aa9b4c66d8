#pragma once

#include "verdict/log/findings.h"
#include "verdict/log/words/transcript.h"

namespace muster::verdict::log {

/// Adds to the last file, and to each of its findings, what the lines around them show: the
/// program's own words, and whether it went on.
void read_surroundings(Findings& findings, const Transcript& lines);

}  // namespace muster::verdict::log
