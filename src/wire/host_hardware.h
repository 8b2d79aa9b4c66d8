#pragma once

#include "base/units.h"
#include "resource/share.h"

namespace muster::wire {

/// Asks muster-topology for the CPUs that this process may use, and for the GPUs if they are
/// wanted. It blocks, and a sick GPU can hold it up for `limit`. `environment` may have hwloc's
/// variables.
Result<resource::Hardware> discover_hardware(const Environment& environment, bool with_gpus,
                                             Duration limit);

}  // namespace muster::wire
