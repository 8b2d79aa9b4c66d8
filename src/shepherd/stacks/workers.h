#pragma once

#include <vector>

#include "shepherd/stacks/query.h"

namespace muster::shepherd::stacks {

/// Replaces each rank that runs torchrun by its workers, which go by their RANK. They wait for one
/// another, as ranks do, while torchrun itself only polls.
std::vector<StackQuery::Target> with_workers_apart(const std::vector<StackQuery::Target>& ranks);

}  // namespace muster::shepherd::stacks
