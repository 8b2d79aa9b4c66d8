#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/fields.h"

namespace muster::os {

struct ResourceLimit {
  int resource = 0;
  std::uint64_t soft = 0;
  std::uint64_t hard = 0;
  MUSTER_FIELDS(resource, soft, hard)
};

std::vector<ResourceLimit> own_limits();

/// Comes as close as this host's hard limits allow. Safe between vfork and exec.
void adopt_limits(std::span<const ResourceLimit> limits);

void raise_open_file_limit();

}  // namespace muster::os
