#pragma once

#include "store/records.h"

/// What it means for a job that an administrator has stopped or closed a queue.
namespace muster::controller {

/// The stopped queue that keeps the job from starting in `queue`: that one, or a component's own.
/// Null if there is none, or if the job has been forced.
const std::string* stopped_queue(const model::Job& job, const std::string& queue,
                                 const store::ClusterRecord& cluster);

/// Takes the closed queues out of the spec's choices. Refuses if it cannot do without one.
Result<void> keep_open_queues(model::JobSpec& spec, const store::ClusterRecord& cluster);

}  // namespace muster::controller
