#pragma once

#include "controller/state/cluster_state.h"
#include "schedule/policy.h"

/// The limits that are checked when a job is submitted or changed, and the words for all limits.
namespace muster::controller {

/// "4 CPUs" or "16 GiB of memory", and then how much of that is held.
std::string describe_most(const resource::Excess& excess);
std::string describe_held(const resource::Excess& excess);

/// "each user", "the group chem" or "the cluster".
std::string describe_subject(const schedule::Limit& limit, const std::string& subject);

/// The longest time limit that the limits allow such a job.
std::optional<Duration> longest_time(const schedule::Policy& policy, const schedule::JobClass& job);

/// Refuses `count` new jobs that would break a limit on the jobs that wait or run.
Result<void> check_submitted(const schedule::Policy& policy, const ClusterState& state, UserId user,
                             const model::JobSpec& spec, std::size_t count);

/// Refuses changes that would move too many jobs under such a limit.
Result<void> check_submitted(const schedule::Policy& policy, const ClusterState& state,
                             std::span<const std::pair<JobId, model::Revision>> revised);

}  // namespace muster::controller
