#pragma once

#include <cstdint>

#include "os/cpus.h"

namespace muster::agent {

/// Those that we may use, with the threads of a core side by side, so that jobs get whole cores.
os::Cpus usable_cpus();

/// All but what is left for the system: a twentieth, up to 2 GiB.
std::uint64_t usable_memory_mib();

/// By NVML, which is loaded only now. 0 where there is none. It can hang with a sick GPU, and stays
/// loaded, so call it in a child.
std::uint32_t count_gpus();

}  // namespace muster::agent
