#pragma once

#include <cstdint>

#include "base/fields.h"

namespace muster::protocol {

/// What a host's kernel says of it, whatever its jobs have been given.
struct NodeLoad {
  double load = 0;                    ///< The average over a minute.
  std::uint64_t free_memory_mib = 0;  ///< With the cache that could be given up.
  MUSTER_FIELDS({1, load}, {2, free_memory_mib})
};

}  // namespace muster::protocol
