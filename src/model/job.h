#pragma once

#include <memory>

#include "model/attempt.h"
#include "model/spec_change.h"

namespace muster::model {

/// model/state_machine.cc has the diagram.
enum class JobState : std::uint8_t {
  kPending,
  kPreparing,  ///< It has its nodes, and they are being made ready.
  kRunning,
  kSuspended,
  kEnding,  ///< Its nodes are being given back.
  kCompleted,
  kFailed,
  kCancelled,
};

MUSTER_LABELS(JobState, {kPending, "pending"}, {kPreparing, "preparing"}, {kRunning, "running"},
              {kSuspended, "suspended"}, {kEnding, "ending"}, {kCompleted, "completed"},
              {kFailed, "failed"}, {kCancelled, "cancelled"})

constexpr bool is_over(JobState state) {
  using enum JobState;
  return state == kCompleted || state == kFailed || state == kCancelled;
}

constexpr bool holds_nodes(JobState state) {
  return state != JobState::kPending && !is_over(state);
}

/// It has its nodes, and has not begun to give them back.
constexpr bool is_under_way(JobState state) {
  return holds_nodes(state) && state != JobState::kEnding;
}

/// Users see a job as running from when it gets its nodes until it has given them back.
constexpr JobState as_shown(JobState state) {
  using enum JobState;
  return state == kPreparing || state == kEnding ? kRunning : state;
}

/// Who keeps a pending job from starting.
enum class Hold : std::uint8_t { kNone, kOwner, kAdmin, kFailedStart };

MUSTER_LABELS(Hold, {kNone, "none"}, {kOwner, "owner"}, {kAdmin, "admin"},
              {kFailedStart, "failed-start"})

/// An array's elements share their specs and changes.
struct Revision {
  std::shared_ptr<const JobSpec> submitted;
  std::shared_ptr<const SpecChange> changes;  ///< All later changes, merged. Null if none.
  std::shared_ptr<const JobSpec> current;     ///< `submitted`, with `changes` applied.

  Revision changed_by(const SpecChange& change) const;
};

/// A batch job, or one element of an array. Only `apply` (model/state_machine.h) changes it.
struct Job {
  JobId id{};
  JobName name;  ///< Its id is the submission's: the array's, or else the job's own.
  UserId user{};
  Instant submitted;
  Revision revision;  ///< Only its `current` reaches clients.

  JobState state = JobState::kPending;
  std::optional<Instant> ended;  ///< Set while it is over.

  // What it waits for.
  Hold hold = Hold::kNone;
  std::optional<Instant> not_before;
  std::vector<Dependency> unmet;  ///< These name each job by its own id.
  std::optional<Instant> queued;  ///< Since when it has been free to start.
  bool is_forced = false;
  Strings avoided_nodes;
  ShortVerdict verdict;  ///< Why it is held, or why it ended while it waited.

  bool has_begun = false;  ///< It has been launched at some time, or has ended without that.
  std::uint32_t failed_starts = 0;
  std::uint32_t restarts = 0;  ///< How often its script may have run before.
  std::uint32_t node_losses = 0;
  std::uint32_t continuations = 0;
  std::uint32_t event_count = 0;  ///< How many events its history has.
  AttemptNumber last_attempt{};
  std::vector<Attempt> attempts;

  /// The spec, with any changes made since submission.
  const JobSpec& spec() const { return *revision.current; }

  /// The attempt that is under way, or with which it ended. Otherwise kNoAttempt.
  const Attempt& attempt() const {
    return attempts.empty() || attempts.back().was_requeued ? kNoAttempt : attempts.back();
  }

  bool is_held() const { return hold != Hold::kNone; }

  std::optional<Duration> time_limit() const {
    return attempt().cut_limit ? attempt().cut_limit : spec().time_limit;
  }

  MUSTER_FIELDS({1, id}, {2, name}, {3, user}, {4, submitted}, {5, revision.current}, {6, state},
                {7, ended}, {8, hold}, {9, not_before}, {10, unmet}, {11, queued}, {12, is_forced},
                {13, avoided_nodes}, {14, verdict}, {15, has_begun}, {16, failed_starts},
                {17, restarts}, {18, node_losses}, {19, continuations}, {20, last_attempt},
                {21, attempts})
};

/// What Muster itself saw of the job's end.
const ShortVerdict& observed_verdict(const Job& job);

/// The cause found in the job's log, or else the one that Muster observed.
const ShortVerdict& best_verdict(const Job& job);

/// Whether its attempt goes on if a node other than the first is lost.
inline bool outlives_nodes(const Job& job) {
  return job.spec().outlives_nodes || job.attempt().outlives_nodes;
}

/// Whether its script has failed in a way that the loss of a node would explain.
bool may_be_victim(const Job& job);

/// The counts of an array's elements.
struct ArrayCounts {
  JobId id{};
  std::uint32_t size = 0;
  std::uint32_t unfinished = 0;
  std::uint32_t unsuccessful = 0;
  std::uint32_t begun = 0;
  bool has_started = false;
};

}  // namespace muster::model
