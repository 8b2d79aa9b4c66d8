#pragma once

#include "shepherd/stacks/query.h"
#include "verdict/slow/probe.h"

namespace muster::shepherd::stacks {

/// Looks at each target's stack again and again, to see how much of its time it waits for the
/// others. If none seems to be working, it then watches whether the calls that they wait in return.
std::vector<verdict::StackLooks> look_at(const StackQuery& query);

}  // namespace muster::shepherd::stacks
