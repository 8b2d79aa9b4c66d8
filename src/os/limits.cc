#include "os/limits.h"

#include <sys/resource.h>

#include <algorithm>

namespace muster::os {

std::vector<ResourceLimit> own_limits() {
  std::vector<ResourceLimit> limits;
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0) {
      limits.push_back({resource, limit.rlim_cur, limit.rlim_max});
    }
  }
  return limits;
}

void adopt_limits(std::span<const ResourceLimit> limits) {
  for (const auto& [resource, soft, hard] : limits) {
    rlimit limit{soft, hard};
    if (setrlimit(resource, &limit) == 0 || getrlimit(resource, &limit) != 0) continue;
    limit.rlim_cur = std::min<rlim_t>(soft, limit.rlim_max);
    setrlimit(resource, &limit);
  }
}

void raise_open_file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace muster::os
