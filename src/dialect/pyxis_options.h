#pragma once

#include "base/environment.h"
#include "dialect/flags.h"

namespace muster::dialect::slurm {

/// --container-image and the other options of Slurm's pyxis plug-in. They set the variables of
/// model/container.h in `container`.
Flags pyxis_flags(Environment& container);

/// Refuses options for a container where neither they nor `inherited` name its image.
Result<void> check_container(const Environment& container, const Environment& inherited);

}  // namespace muster::dialect::slurm
