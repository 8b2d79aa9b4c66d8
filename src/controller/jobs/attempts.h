#pragma once

#include "controller/jobs/pending_jobs.h"

namespace muster::controller {

struct Dispatch {
  std::string node;
  protocol::ToAgent message;
};

/// Takes each attempt from the preparation of its nodes to their release.
///
/// The other nodes are prepared before the first is told to run the script, so one that fails can
/// be replaced with no harm done. A job goes back to the queue only when every node is released:
/// the node has said so, has rebooted or is off, or the site's grace time has passed. What a node
/// must be told is worked out from the records and its Hello, so a restart loses nothing.
class Attempts {
 public:
  Attempts(const config::Config& config, ClusterState& state, Nodes& nodes, PendingJobs& pending);

  void start(const schedule::Slot& slot, Instant now);

  /// Tells the nodes what the job's state now calls for. Call it after an event that stops a job.
  void advance(JobId id, Instant now);

  /// Gives a job that is under way the time limit of `revision`, on its nodes and in the plans.
  void change_limit(const model::Job& job, model::Actor by, model::Revision revision, Instant now);

  /// Gives a background job its signal and time to checkpoint, and then requeues it.
  void preempt(JobId id, Instant now);

  /// Records what a pass has decided about a background job's suspension.
  void follow_suspension(JobId id, Instant now);
  void on_tick(Instant now);

  /// Reconciles the records with the node's. It is told nothing new until `on_greeted`.
  void on_hello(NodeId node, const protocol::Hello& hello, Instant now);
  void on_greeted(NodeId node, Instant now);

  void on_thawed(NodeId node, const protocol::Thawed& thawed, Instant now);
  void on_checkpoint(NodeId node, const protocol::CheckpointNews& news, Instant now);
  void on_steps(NodeId node, const protocol::StepRecords& records, Instant now);
  void on_sample(NodeId node, const protocol::UsageSample& sample, Instant now);
  void on_report(NodeId node, const protocol::Report& report, Instant now);
  void on_down(NodeId node, Instant now);

  /// Ends a running job's attempt for a fault of its machines, if the job would then run again.
  void move_off(JobId id, const protocol::MachinesFailed& failure, Instant now);

  /// Takes all that ran on the node to be gone. `how` is as in "n3 was powered off".
  void give_up_on(NodeId node, const std::string& how, Instant now);

  /// The silent node has frozen whatever could be requeued. Says whether a job has let go of it.
  bool on_lease_over(NodeId node, const std::string& how, Instant now);

  /// After a restore: takes on an attempt that is later than the job's last.
  void adopt(protocol::AttemptId id, model::Allocation allocation, Instant started);

  /// After a restore: ends the job's attempt, whose script has ended since the backup.
  void settle(JobId id, const protocol::Outcome& outcome, Instant now);

  /// Writes in the operations log that the job has gone back to the queue.
  void log_requeue(const model::Job& job, std::string_view why, Instant now);

  void send(const std::string& node, protocol::ToAgent message) {
    outbox_.push_back({node, std::move(message)});
  }
  std::vector<Dispatch> take_outbox() { return std::exchange(outbox_, {}); }

  /// Sees each job when all of its nodes are released, and may add to its verdict.
  std::function<void(const model::Job&, Instant)> on_released = [](const auto&, Instant) {};

 private:
  /// What one of an attempt's nodes has been told, or has said, on its present connection.
  struct NodeProgress {
    bool knows_attempt = false;
    bool is_ready = false;
    bool is_stopping = false;
    protocol::KeeperContact contact;
    resource::Hardware hardware;
  };

  /// Null unless this is the attempt that its job has under way.
  const model::Job* job_running(protocol::AttemptId id) const;
  std::vector<JobId> jobs_on(NodeId node) const;
  std::vector<JobId> lenders_to(const model::Job& borrower, const std::string& node) const;
  NodeId node_of(const model::NodeAllocation& part) const { return *nodes_.find(part.node); }
  Instant last_alive(NodeId node, Instant now) const;

  void launch(const model::Job& job, Instant now);
  protocol::Peers peers_of(const model::Job& job) const;
  void tell_of_lost_nodes(const model::Job& job);
  void take_steps(const model::Job& job, const std::vector<model::Step>& steps, Instant now);
  void take_usage(const model::Job& job, const std::string& node, const model::Usage& usage,
                  const model::Profile& profile, Instant now);
  void track(const model::Job& job, std::size_t node_count);
  bool send_start(const model::Job& job, const protocol::FoldedAllocation& allocation,
                  std::size_t position, Instant now);
  void stop_nodes(const model::Job& job, Instant now);
  void take_outcome(const model::Job& job, NodeId node, const protocol::Outcome& outcome,
                    Instant now);

  void end_as_stale(NodeId node, protocol::AttemptId id);
  void disown(const model::Job& job);
  void take_script_end(const model::Job& job, const protocol::Outcome& outcome, Instant now);
  void take_failure(const model::Job& job, const protocol::MachinesFailed& failure, Instant now);
  void take_limits_reached(const model::Job& job, const std::string& node,
                           const protocol::Outcome& outcome, Instant now);
  void take_late_result(const std::string& node, const protocol::Report& report, Instant now);

  /// Applies an event that releases a node.
  void release(const model::Job& job, NodeId node, Instant now, model::event::Any event);
  void lose(const model::Job& job, NodeId node, const std::string& how, Instant now,
            Instant alive_until, bool may_still_run = false);
  void conclude(const model::Job& job, Instant now);
  void requeue_or_end(const model::Job& job, Instant now);
  Duration checkpoint_time(const model::Job& job) const;
  Duration grace_within_limit(const model::Job& job) const;
  void tell_limit(const model::Job& job);

  // These are in checkpoints.cc.
  Duration time_to_save(const model::Job& job) const;
  bool is_needed_for_maintenance(NodeId node, Instant now, Instant until) const;
  void vacate_for_maintenance(Instant now);
  Strings nodes_unlike(NodeId node) const;
  void drop_checkpoint(const model::Job& job);

  const config::Config& config_;
  ClusterState& state_;
  Nodes& nodes_;
  PendingJobs& pending_;
  std::map<JobId, std::vector<NodeProgress>> progress_;  ///< For each job that holds nodes.
  std::set<JobId> being_preempted_;
  /// The jobs that hold nodes and can be saved, with when each was last asked to vacate its node.
  std::map<JobId, std::optional<Instant>> checkpointed_;
  std::vector<JobId> reconciled_;  ///< The jobs of the node that is being greeted.
  std::vector<Dispatch> outbox_;
};

inline protocol::AttemptId attempt_id(const model::Job& job) { return {job.id, job.last_attempt}; }

/// When a job that holds nodes would reach this limit, with the time that it has been given back.
inline Instant end_at(const model::Job& job, std::optional<Duration> limit, Instant now) {
  const model::Attempt& attempt = job.attempt();
  return limit ? *attempt.started + *limit + attempt.pacing.given(now) : kNever;
}

/// The node's position in the job's allocation, unless it is not there or has been released.
std::optional<std::size_t> held_position(const model::Job& job, const std::string& node);

/// As much of a node's text as is stored.
inline std::string clipped(std::string_view text) { return std::string(cut_to(text, 400)); }

}  // namespace muster::controller
