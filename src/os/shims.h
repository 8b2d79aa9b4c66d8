#pragma once

#include "base/environment.h"

namespace muster::os {

/// Removes every folder of Muster's shims from the PATH, so that srun and the like are the site's
/// own.
Environment without_shims(Environment environment);

}  // namespace muster::os
