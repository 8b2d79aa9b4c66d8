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
  friend bool operator==(const ResourceLimit&, const ResourceLimit&) = default;
  MUSTER_FIELDS({1, resource}, {2, soft}, {3, hard})
};

std::vector<ResourceLimit> own_limits();

/// Comes as close as this host's hard limits allow. Safe between vfork and exec.
void adopt_limits(std::span<const ResourceLimit> limits);

void raise_open_file_limit();

}  // namespace muster::os
