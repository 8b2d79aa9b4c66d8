#pragma once

#include "base/environment.h"

namespace muster::os {

/// With no folder of any Muster's stand-ins on the PATH, so that srun and the like are the site's.
Environment without_shims(Environment environment);

}  // namespace muster::os
