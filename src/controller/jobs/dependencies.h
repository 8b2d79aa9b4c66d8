#pragma once

#include "controller/state/cluster_state.h"

namespace muster::controller {

enum class DependencyStatus : std::uint8_t { kOpen, kMet, kFailed };

struct DependencyCheck {
  DependencyStatus status = DependencyStatus::kOpen;
  JobId awaited{};             ///< The job or array that decides it.
  std::optional<Instant> due;  ///< Set if it waits only for its delay to pass.
};

/// `dependency` is one of `job`'s, and names a job or an array by its own id.
Result<DependencyCheck> check_dependency(const model::Dependency& dependency, const model::Job& job,
                                         const ClusterState& state, Instant now);

/// The same dependencies, with each job named by its own id. Refuses one that does not exist.
Result<std::vector<model::Dependency>> by_own_id(std::vector<model::Dependency> dependencies,
                                                 const ClusterState& state);

/// The latest job or array of the same owner and name that was submitted before this one.
std::optional<JobId> earlier_namesake(const model::Job& job, const ClusterState& state);

/// A job of the same owner and name that was submitted after this one, and is queued or running.
std::optional<JobId> later_namesake(const model::Job& job, const ClusterState& state);

}  // namespace muster::controller
