#pragma once

#include "resource/gpus.h"

namespace muster::shepherd {

/// NVIDIA's GPUs by NVML, which is loaded only now, or else AMD's from the kernel's driver. A GPU
/// in MIG mode gives its instances. /sys is looked for below MUSTER_SYSTEM_ROOT, if that is set.
resource::Gpus find_gpus();

}  // namespace muster::shepherd
