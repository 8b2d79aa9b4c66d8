#pragma once

#include "model/job.h"

namespace muster::model {

/// "used 312 MiB of 2 GiB and 41s of 10m; next time ask for 400 MiB and 2m". Only a job that has
/// completed gets advice, as any other may not have come to its peak. Empty if nothing is known.
std::string usage_line(const Job& job, Instant now);

/// The most memory that the attempt was given on any one node. 0 if it asked for none.
std::uint64_t memory_per_node(const Attempt& attempt);

}  // namespace muster::model
