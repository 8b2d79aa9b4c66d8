#pragma once

#include <sys/types.h>

#include <string_view>
#include <vector>

/// Apptainer keeps processes beside a container's program. Some pass their signals on to it, so it
/// would get each twice. Others serve its files, and would die while it writes a checkpoint.
namespace muster::os {

/// Whether this is such a process. `name` is the one in its status.
bool is_of_container_runtime(pid_t pid, std::string_view name);

/// Those of `processes` that are to get the signal. A container that is still starting gets it.
std::vector<pid_t> sparing_runtimes(std::vector<pid_t> processes, int signal);

/// Signals process groups, but for such processes. Each call lists all of /proc.
void signal_groups(const std::vector<pid_t>& groups, int signal);

}  // namespace muster::os
