#pragma once

#include "os/self.h"

namespace muster::os {

/// Names the folder that has the host's /sys, /proc, /dev and /etc, as for an agent in a container.
inline constexpr std::string_view kSystemRootVariable = "MUSTER_SYSTEM_ROOT";

/// What to put before such a path. Usually empty.
inline std::string system_root() {
  return std::string(value_of(own_environment(), kSystemRootVariable));
}

}  // namespace muster::os
