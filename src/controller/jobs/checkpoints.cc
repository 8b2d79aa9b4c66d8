// When a job that asked for checkpoints is saved, where it may then go, and when its images go.
#include "controller/jobs/attempts.h"
#include "model/checkpoint.h"

namespace muster::controller {

namespace event = model::event;
using model::Job;
using model::StopReason;

/// A job is not saved on machines that have failed it, or if it will not run again.
Duration Attempts::time_to_save(const Job& job) const {
  const StopReason stop = job.attempt().stop;
  const bool goes_on = stop == StopReason::kPreempted || stop == StopReason::kRequeued;
  return job.spec().checkpoint && goes_on ? checkpoint_time(job) : 0ms;
}

bool Attempts::is_needed_for_maintenance(NodeId node, Instant now, Instant until) const {
  const auto& reboot = nodes_.record(node).reboot;
  return (reboot && reboot->drains) ||
         nodes_.scheduler().calendar.has_maintenance(node, now, until);
}

/// A job that cannot be saved runs on, and is asked again later.
void Attempts::vacate_for_maintenance(Instant now) {
  constexpr Duration kRetryPause = 5min;
  for (auto& [id, asked] : checkpointed_) {
    const Job& job = state_.live(id);
    if (job.state != model::JobState::kRunning || (asked && now < *asked + kRetryPause)) continue;
    const model::NodeAllocation& part = job.attempt().allocation.front();
    const NodeId node = node_of(part);
    // A job that will have ended before the maintenance is left to do so.
    const Instant until = std::min(now + checkpoint_time(job), end_at(job, job.time_limit(), now));
    if (!nodes_.at(node).is_connected || !is_needed_for_maintenance(node, now, until)) continue;
    asked = now;
    send(part.node, protocol::Vacate{attempt_id(job)});
  }
}

/// A program chooses its code for the CPU on which it starts, so its image suits no other kind.
Strings Attempts::nodes_unlike(NodeId node) const {
  Strings unlike;
  const std::string& own = nodes_.at(node).instruction_set;
  for (std::size_t i = 0; i < nodes_.size() && !own.empty(); ++i) {
    const Nodes::Node& other = nodes_.at(id_at<NodeId>(i));
    if (!other.instruction_set.empty() && other.instruction_set != own)
      unlike.push_back(other.config.name);
  }
  return unlike;
}

void Attempts::on_checkpoint(NodeId node, const protocol::CheckpointNews& news, Instant now) {
  const Job* job = job_running(news.id);
  const std::string& name = nodes_.at(node).config.name;
  if (job == nullptr || held_position(*job, name) != 0U) return;
  if (!news.problem.empty()) {
    state_.apply(job->id, now, event::CheckpointFailed{clipped(news.problem)});
  } else if (news.is_restored) {
    state_.apply(job->id, now, event::Restored{clipped(news.note)});
  } else {
    state_.apply(job->id, now, event::Checkpointed{.avoided_nodes = nodes_unlike(node)});
  }
}

/// Any node that sees the folder can remove it. A job that failed by losing nodes keeps its image,
/// so that it can be requeued.
void Attempts::drop_checkpoint(const Job& job) {
  if (!job.spec().checkpoint || job.attempts.empty() ||
      (job.state == model::JobState::kFailed && job.attempt().stop == StopReason::kNodeLost))
    return;
  const auto can_do_it = [&](NodeId node) {
    return nodes_.at(node).is_connected && nodes_.lacks_for(node, job.spec()).empty();
  };
  std::optional<NodeId> node = nodes_.find(job.attempts.back().allocation.front().node);
  for (std::size_t i = 0; i < nodes_.size() && !(node && can_do_it(*node)); ++i)
    node = id_at<NodeId>(i);
  if (!node || !can_do_it(*node)) return;
  send(nodes_.at(*node).config.name,
       protocol::DropCheckpoint{job.user, checkpoint_folder(job.spec(), checkpoint_name(job))});
}

}  // namespace muster::controller
