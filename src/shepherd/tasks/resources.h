#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>

#include "base/environment.h"
#include "base/text.h"

namespace muster::shepherd {

/// The GPUs that tasks here may have, and how to show a task only its own.
struct Gpus {
  std::string variable;
  Strings ids;
};

/// Those that the batch system or the user has left visible, or else all that NVIDIA's driver has.
Gpus find_gpus(const Environment& environment);

/// The host's memory, or less if our cgroup or our Slurm job allows less.
std::uint64_t usable_memory_bytes(const Environment& own);

/// What these processes hold that the kernel could not drop and read again.
std::uint64_t private_memory_bytes(std::span<const pid_t> processes);

}  // namespace muster::shepherd
