#pragma once

#include "controller/state/nodes.h"

namespace muster::controller {

/// Keeps each pending job where it waits: for a release, for other jobs, for its start time, for a
/// place under its array's limit, and last in the scheduler's queue.
class PendingJobs {
 public:
  PendingJobs(ClusterState& state, Nodes& nodes) : state_(state), nodes_(nodes) {}

  /// Starts afresh from the records.
  void rebuild(Instant now);

  /// Call when a job has become pending, and after any change to a pending one.
  void consider(JobId id, Instant now);

  /// Admits those whose start time has come. Says whether there were any.
  bool wake(Instant now);

  /// Call these when a job has been launched or has ended, since others may wait for that.
  void on_launched(JobId id, Instant now);
  void on_ended(JobId id, Instant now);

  /// The first of the jobs that wait only for their start times, for a forecast.
  schedule::Upcoming upcoming() const;

  /// Sees each job as it ends, whether it was running or waiting.
  std::function<void(const model::Job&)> on_closed = [](const auto&) {};

 private:
  /// For an array with a limit.
  struct Throttle {
    std::set<JobId> waiting;
    std::set<JobId> admitted;  ///< Queued or running.
  };

  void settle(Instant now);
  void withdraw(const model::Job& job);
  void place(const model::Job& job, Instant now);

  /// Says whether the job is still pending.
  bool check_dependencies(const model::Job& job, Instant now);
  void wait_for_namesake(const model::Job& job, Instant now);
  std::optional<JobId> namesake_ahead_of(const model::Job& job);
  bool is_awaited_by_an_earlier_job(const model::Job& job) const;

  Throttle& throttle_of(JobId array);
  void top_up(JobId array, Instant now);
  bool is_blocked(const model::Job& job) const;
  Strings queues_of(const model::Job& job) const;
  void enqueue(const model::Job& job, Instant now);
  void close(const model::Job& job, Instant now);
  void reconsider_dependents(const model::Job& job);

  ClusterState& state_;
  Nodes& nodes_;
  std::set<std::pair<Instant, JobId>> alarms_;
  std::map<JobId, std::set<JobId>> dependents_;
  std::map<JobId, Throttle> throttles_;
  std::set<JobId> all_begun_;  ///< Arrays whose dependents know that every element has begun.
  /// What `later_namesake` found for a spec, while settling. An array's elements share theirs.
  std::map<const model::JobSpec*, std::optional<JobId>> later_namesakes_;
  std::set<JobId> unsettled_;  ///< A work list, as a chain of jobs is too long for recursion.
};

}  // namespace muster::controller
