#pragma once

#include "schedule/placement.h"

namespace muster::schedule {

/// Says what a component needs that these idle nodes do not have.
std::string why_it_cannot_fit(const Shape& shape, std::span<const Capacity> capacities);

/// Names the first thing without which a job would fit in what is free: "GPUs", "memory".
std::string what_it_lacks(Shape shape, std::span<const Capacity> capacities);

}  // namespace muster::schedule
