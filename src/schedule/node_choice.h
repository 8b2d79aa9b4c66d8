#pragma once

#include "schedule/placement.h"

/// The two layers below `place`: what a component takes of one node, and the choice of its nodes.
namespace muster::schedule {

/// What so many of the shape's tasks take of the node. `more_gpus` are of its `gpus_in_all`.
resource::Amounts resources_for(const Shape& shape, std::uint32_t tasks, const Capacity& capacity,
                                std::uint32_t more_gpus = 0);

/// How many of the shape's tasks fit on the node. 0 if it may not use the node.
std::uint32_t slots_on(const Shape& shape, const Capacity& capacity);

/// Places one component on a stated number of nodes, or on the fewest. It heeds no range, no
/// required nodes and no total of GPUs, and counts a group as one task.
std::optional<Placement> choose_nodes(const Shape& shape, std::span<const Capacity> capacities);

}  // namespace muster::schedule
