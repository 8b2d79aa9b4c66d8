#include "controller/jobs/requeue.h"

namespace muster::controller {

namespace event = model::event;
using model::JobState;
using model::StopReason;

bool reruns_after_loss(const model::Job& job, const config::Config& config) {
  return job.spec().requeue && !job.attempt().is_cancelled && job.node_losses < config.max_requeues;
}

bool runs_again(const model::Job& job, const config::Config& config) {
  const StopReason stop = job.attempt().stop;
  return job.attempt().is_launched &&
         (stop == StopReason::kRequeued || stop == StopReason::kPreempted ||
          stop == StopReason::kContinued || stop == StopReason::kVacated ||
          (stop == StopReason::kNodeLost && reruns_after_loss(job, config)));
}

event::Any fate_of(const model::Job& job, const config::Config& config, const Nodes& nodes) {
  constexpr std::uint32_t kMostFailedStarts = 3;
  const model::Attempt& attempt = job.attempt();
  const event::Requeued requeued{attempt.stop};
  switch (attempt.stop) {
    case StopReason::kNone:
    case StopReason::kFinished:
      return event::Ended{attempt.verdict.cause == model::Cause::kNone ? JobState::kCompleted
                                                                       : JobState::kFailed};
    case StopReason::kCancelled:
      return event::Ended{JobState::kCancelled};
    case StopReason::kRequeued:
    case StopReason::kVacated:
      break;
    case StopReason::kContinued:
      return event::Requeued{attempt.stop, job.continuations + 1};
    case StopReason::kPreempted:
      if (attempt.is_launched && !job.spec().requeue) return event::Ended{JobState::kCancelled};
      break;
    case StopReason::kNodeLost:
      if (attempt.is_launched && !reruns_after_loss(job, config))
        return event::Ended{JobState::kFailed};
      break;
    case StopReason::kNodeBroken:
    case StopReason::kNodeUnsuited:
    case StopReason::kUserUnknown:
      // Past a few tries the fault is the job's, and it must not be left to drain the whole
      // cluster.
      if (job.failed_starts + 1 < kMostFailedStarts && nodes.check_possible(job)) break;
      // To end would remove a checkpoint, which may yet be restored.
      if (job.spec().checkpoint && job.restarts != 0) return event::HeldAfterFailedStarts{};
      if (attempt.stop == StopReason::kNodeUnsuited) return event::Ended{JobState::kFailed};
      return event::HeldAfterFailedStarts{};  // It is for the site to mend, and the job can wait.
    case StopReason::kScriptUnreadable:
      return event::HeldAfterFailedStarts{};
  }
  return requeued;
}

}  // namespace muster::controller
