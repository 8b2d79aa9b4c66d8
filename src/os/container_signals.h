#pragma once

#include <sys/types.h>

#include <vector>

/// Apptainer keeps processes beside a container's program. Some pass their signals on to it, so it
/// would get each twice. Others serve its files, and would die while it writes a checkpoint.
namespace muster::os {

/// Those of `processes` that are to get the signal. A container that is still starting gets it.
std::vector<pid_t> sparing_runtimes(std::vector<pid_t> processes, int signal);

/// Signals a process group, but for such processes.
void signal_group(pid_t group, int signal);

}  // namespace muster::os
