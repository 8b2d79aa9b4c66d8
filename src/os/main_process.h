#pragma once

#include <sys/types.h>

#include <span>

namespace muster::os {

/// The process that stands for a task, among its wrappers and helpers. That is the one that talks
/// to the other ranks, and otherwise the busiest, or the youngest if none stands out. A forked
/// copy, such as a data loader's worker, comes after the others, and our own helpers come last.
pid_t main_process_of(std::span<const pid_t> family);

}  // namespace muster::os
