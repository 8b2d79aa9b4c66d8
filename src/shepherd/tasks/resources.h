#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>

#include "base/environment.h"
#include "base/text.h"

namespace muster::shepherd {

/// The host's memory, or less if our cgroup or our Slurm job allows less.
std::uint64_t usable_memory_bytes(const Environment& own);

/// What these processes hold that the kernel could not drop and read again.
std::uint64_t private_memory_bytes(std::span<const pid_t> processes);

}  // namespace muster::shepherd
