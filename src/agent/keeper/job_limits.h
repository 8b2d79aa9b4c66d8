#pragma once

#include "os/limits.h"
#include "os/limits_conf.h"

namespace muster::agent {

/// The resource limits of a job's processes. The hard ones are those of the node's limits.conf, or
/// else the keeper's `own`. The soft ones are the submitter's, as far as those allow, but no lower
/// than limits.conf sets them.
std::vector<os::ResourceLimit> job_limits(std::vector<os::ResourceLimit> own,
                                          os::ConfiguredLimits configured,
                                          std::span<const os::ResourceLimit> submitted,
                                          bool dumps_core);

}  // namespace muster::agent
