#pragma once

#include <sys/types.h>

#include <set>
#include <string_view>
#include <vector>

/// Finds the threads that may be waiting for a file server.
namespace muster::agent {

/// `state` is the kernel's letter, and `place` the function in which the thread sleeps.
bool is_blocked(char state, std::string_view place);

std::set<pid_t> blocked_threads(const std::vector<pid_t>& processes);

/// Keeps those that are still blocked.
void keep_blocked(std::set<pid_t>& threads);

}  // namespace muster::agent
