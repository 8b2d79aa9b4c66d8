#pragma once

#include "farm/request.h"
#include "verdict/judge.h"

namespace muster::farm {

/// Runs the tasks that the journal does not have as done, sums up on stderr, and gives the exit
/// code. An error means that the request was at fault, and that nothing was started.
Result<int> lead(const Request& request, const verdict::ReadLog& read_log);

}  // namespace muster::farm
