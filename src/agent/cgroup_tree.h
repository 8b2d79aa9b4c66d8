#pragma once

#include "agent/cgroups.h"
#include "base/text.h"

/// Where in the host's cgroups an agent may work, and how it makes that place ready.
namespace muster::agent {

/// `delegated` if it is given, or else our own group. The texts are those of /proc/self/mountinfo
/// and /proc/self/cgroup.
Cgroup find_cgroup(std::string_view mounts, std::string_view own_groups,
                   const std::string& delegated);

/// The folders that a keeper moves to, so that systemd counts it with the jobs and not with the
/// agent.
Strings keeper_groups_in(std::string_view mounts, std::string_view own_groups,
                         const std::string& delegated);

/// Gives the group below which jobs' groups go, without the controllers that will not work.
///
/// Version 2 allows no process in a parent, so they move to a child of `top`: any if
/// `is_delegated`, and otherwise only this one and its own. The jobs get another child, with
/// `for_all_jobs` as its limits, so that together they cannot starve the system.
Cgroup prepare_cgroup(Cgroup top, bool is_delegated, const Limits& for_all_jobs);

/// Changes that limit on memory, given the group that prepare_cgroup has made.
void renew_memory_cap(const Cgroup& jobs, std::uint64_t mib);

}  // namespace muster::agent
