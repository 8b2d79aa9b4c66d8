#include "agent/keeper/job_limits.h"

#include <sys/resource.h>

#include <algorithm>

namespace muster::agent {

std::vector<os::ResourceLimit> job_limits(std::vector<os::ResourceLimit> own,
                                          os::ConfiguredLimits configured,
                                          std::span<const os::ResourceLimit> submitted,
                                          bool dumps_core) {
  constexpr std::uint64_t kMostOpenFiles = 1 << 20;  // The kernel refuses to leave them unlimited.
  for (auto& [resource, soft, hard] : own) {
    const os::ConfiguredLimit& nodes = configured[resource];
    hard = nodes.hard.value_or(hard);
    if (resource == RLIMIT_NOFILE && hard == RLIM_INFINITY) hard = kMostOpenFiles;
    soft = resource != RLIMIT_CORE ? nodes.soft.value_or(soft) : dumps_core ? hard : 0;
    const auto asked = std::ranges::find(submitted, resource, &os::ResourceLimit::resource);
    if (asked != submitted.end()) {
      // A login node's small limit on locked memory would keep MPI from using the fabric.
      const bool is_floor = resource == RLIMIT_MEMLOCK || (nodes.soft && resource != RLIMIT_CORE);
      soft = is_floor ? std::max(soft, asked->soft) : asked->soft;
    }
    soft = std::min(soft, hard);
  }
  return own;
}

}  // namespace muster::agent
