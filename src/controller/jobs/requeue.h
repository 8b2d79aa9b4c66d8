#pragma once

#include "controller/state/nodes.h"

/// Whether a job runs again. A user's own requeue is in controller/calls/actions.cc.
namespace muster::controller {

/// Whether the job would be requeued if it lost a node now.
bool reruns_after_loss(const model::Job& job, const config::Config& config);

/// Whether a job that is ending may have run, and will run again. Then every one of its nodes must
/// be known to be rid of it first.
bool runs_again(const model::Job& job, const config::Config& config);

/// Whether its first node may know of a script's end, which is then worth waiting for.
inline bool has_result(const model::Job& job) {
  return job.attempt().is_launched && job.spec().kind == model::JobKind::kBatch;
}

/// Once all of an attempt's nodes are released: Requeued, HeldAfterFailedStarts or Ended.
model::event::Any fate_of(const model::Job& job, const config::Config& config, const Nodes& nodes);

}  // namespace muster::controller
