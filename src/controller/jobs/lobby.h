#pragma once

#include <map>
#include <set>

#include "controller/state/nodes.h"

namespace muster::controller {

/// Where jobs wait: for a release, for other jobs, for their start time, for a turn in their array,
/// and last in the scheduler's queue. Jobs begin and end through it, since others may wait for
/// that.
class Lobby {
 public:
  Lobby(Books& books, Nodes& nodes) : books_(books), nodes_(nodes) {}

  /// Starts afresh from the books.
  void fill(Instant now);

  /// Call when a job has become pending, and after any change to a pending one.
  void consider(JobId id, Instant now);

  /// Admits those whose start time has come. Says whether there were any.
  bool wake(Instant now);

  void begin(store::JobRecord& job, Instant now);
  void end(store::JobRecord& job, store::JobState state, Instant now);

 private:
  struct Throttle {
    std::set<JobId> waiting;
    std::set<JobId> admitted;  ///< Queued or running.
  };

  enum class Standing : std::uint8_t { kOpen, kMet, kHopeless };

  Standing standing_of(const request::Dependency& dependency) const;
  void withdraw(const store::JobRecord& job);
  void sort_in(const store::JobRecord& job, Instant now);
  Throttle& throttle_of(JobId array);
  void top_up(JobId array, Instant now);
  void enqueue(const store::JobRecord& job, Instant now);
  void mark_begun(store::JobRecord& job);
  void close(store::JobRecord& job, store::JobState state, Instant now);
  void rouse_dependents(JobId of);
  void settle(Instant now);

  Books& books_;
  Nodes& nodes_;
  std::set<std::pair<Instant, JobId>> alarms_;
  std::map<JobId, std::set<JobId>> dependents_;
  std::map<JobId, Throttle> throttles_;
  std::set<JobId> unsettled_;  ///< In place of recursion, for a chain of jobs can be long.
};

}  // namespace muster::controller
