#pragma once

#include "verdict/log/findings.h"
#include "verdict/log/testimony.h"

namespace muster::verdict::log {

/// The verdict on a failure whose root cause a rule has found.
Reading explain_failure(const Finding& root, const Findings& findings);

/// The verdict where no rule found a failure, but the program reported one or is known to have
/// failed.
Reading explain_by_words(const Testimony& testimony);

}  // namespace muster::verdict::log
