#pragma once

#include <cstdint>

#include "protocol/node_load.h"
#include "resource/share.h"

namespace muster::agent {

/// The CPUs that we may use, and the GPUs. A sick GPU can hold it up for a minute, so call it in a
/// child.
resource::Hardware find_hardware();

/// All but what is left for the system: a twentieth, up to 2 GiB.
std::uint64_t usable_memory_mib();

/// All the processes and threads that the kernel allows, but for a quarter that is left for the
/// system.
std::uint64_t usable_processes();

protocol::NodeLoad present_load();

/// The size of the file system that holds the jobs' TMPDIR.
std::uint64_t tmp_mib();

/// The node as the cluster takes it to be. Where more CPUs are declared than there are, the kernel
/// shares them out better than we could, so they are only counted.
resource::Hardware as_declared(const resource::Hardware& found, std::uint64_t cpus,
                               const Strings& gpu_types);

}  // namespace muster::agent
