#pragma once

#include <vector>

#include "client/client.h"

namespace muster::cli {

/// How long Slurm and TORQUE go on listing a job that has ended.
inline constexpr Duration kListedAfterEnd = 300s;

/// In order of id: the jobs that are not over, and those that ended at `since` or later.
Result<std::vector<client::JobView>> jobs_since(client::Client& cluster, Instant since,
                                                std::optional<store::UserId> user = {});

/// One job, or all of an array's elements. Empty if there is no such job.
Result<std::vector<client::JobView>> jobs_named(client::Client& cluster,
                                                const request::JobName& name);

}  // namespace muster::cli
