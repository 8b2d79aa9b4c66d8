#pragma once

#include "verdict/log/findings.h"

namespace muster::verdict::log {

/// The finding that the others follow from, or null if no rule shows a failure. Muster's own
/// verdicts, and the steps after the first to fail, are left out.
///
/// 1. What was printed after the job was ended from outside is fallout, and what the job ran on
///    long after is past.
/// 2. Of the rest, the deepest kind wins: a fault, a crash, an abort, an exit, a kill, and last
///    mere fallout. Order breaks only ties, because victims often print first.
/// 3. A broken link is the cause only if no process gave up before it.
/// 4. From there, causes are followed upstream: a daemon that lacked a library did not start.
const Finding* root_cause(const Findings& findings, End end);

/// Whether the order of the lines shows that `first` began before `second`.
bool precedes(const Finding& first, const Finding& second);

/// The first finding that says that the job was ended from outside, or null.
const Finding* ending_of(const Findings& findings);

}  // namespace muster::verdict::log
