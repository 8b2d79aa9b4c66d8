#pragma once

#include "shepherd/stacks/query.h"
#include "verdict/slow/probe.h"

namespace muster::shepherd::stacks {

/// Looks at each target's stack again and again, to see how much of its time it spends in MPI. If
/// none seems to be working, it then watches whether their MPI calls return.
std::vector<verdict::StackLooks> look_at(const StackQuery& query);

}  // namespace muster::shepherd::stacks
