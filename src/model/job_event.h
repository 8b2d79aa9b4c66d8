#pragma once

#include <variant>

#include "model/job.h"

/// All that can happen to a job. An event that has a `kKind` is stored, as the job's history.
namespace muster::model {

enum class Actor : std::uint8_t { kOwner, kAdmin };

MUSTER_LABELS(Actor, {kOwner, "owner"}, {kAdmin, "admin"})

namespace event {

// While it waits.

struct Submitted {
  JobId id{};
  JobName name;
  UserId user{};
  std::shared_ptr<const JobSpec> spec;
  std::vector<Dependency> unmet;
};

struct Changed {
  static constexpr std::string_view kKind = "changed";
  Actor by{};
  std::vector<SpecChange::Part> parts;
  Revision revision;              ///< The job keeps it, so it is not stored here.
  std::vector<Dependency> unmet;  ///< It counts only if the dependencies are among `parts`.
  MUSTER_FIELDS({1, by}, {2, parts})
};

struct Held {
  static constexpr std::string_view kKind = "held";
  Actor by{};
  MUSTER_FIELDS({1, by})
};

struct Released {
  static constexpr std::string_view kKind = "released";
  Actor by{};
  MUSTER_FIELDS({1, by})
};

/// An administrator has put it first.
struct Forced {
  static constexpr std::string_view kKind = "forced";
  Actor by{};
  MUSTER_FIELDS({1, by})
};

/// The job now waits only for free capacity.
struct Queued {};

/// A hold, a dependency or its start time keeps it from starting again.
struct Blocked {};

struct DependencyAdded {
  Dependency dependency;
};

struct DependencyMet {
  Dependency dependency;
};

struct DependencyFailed {
  static constexpr std::string_view kKind = "dependency-failed";
  Dependency dependency;
  MUSTER_FIELDS({1, dependency})
};

struct DeadlineMissed {
  static constexpr std::string_view kKind = "deadline-missed";
  MUSTER_FIELDS()
};

// During an attempt.

struct Allocated {
  static constexpr std::string_view kKind = "allocated";
  Allocation allocation;
  std::string group;
  std::optional<Duration> cut_limit;
  std::optional<Revision> revision;  ///< With the queue that was chosen, if that is another.
  MUSTER_FIELDS({1, allocation}, {2, group}, {3, cut_limit})
};

/// A node holds or has finished an attempt that began after the restored backup was made. It
/// replaces any earlier attempt.
struct Adopted {
  static constexpr std::string_view kKind = "adopted";
  AttemptNumber number{};
  Allocation allocation;
  std::string group;
  MUSTER_FIELDS({1, number}, {2, allocation}, {3, group})
};

/// The other nodes are ready, and the first is told to run the script.
struct Launched {};

struct StartFailed {
  static constexpr std::string_view kKind = "start-failed";
  std::string node;
  StopReason reason{};
  std::string problem;
  MUSTER_FIELDS({1, node}, {2, reason}, {3, problem})
};

/// A step as its keeper has it: once at its start, and again at its end.
struct StepReported {
  Step step;
};

struct Signalled {
  static constexpr std::string_view kKind = "signalled";
  Actor by{};
  int signal = 0;
  MUSTER_FIELDS({1, by}, {2, signal})
};

struct LimitChanged {
  static constexpr std::string_view kKind = "limit-changed";
  Actor by{};
  std::optional<Duration> limit;
  Revision revision;  ///< The job keeps it, so it is not stored here.
  MUSTER_FIELDS({1, by}, {2, limit})
};

/// These two say what is wanted. Paced follows, unless the job is frozen for another reason too.
struct Suspended {
  static constexpr std::string_view kKind = "suspended";
  MUSTER_FIELDS()
};

struct Resumed {
  static constexpr std::string_view kKind = "resumed";
  MUSTER_FIELDS()
};

struct Paced {
  static constexpr std::string_view kKind = "paced";
  Pace pace{};
  std::string why;
  Duration given{};      ///< What has been added to its time limit so far.
  Duration unnoticed{};  ///< For so long it may have been stalled already, which is added too.

  MUSTER_FIELDS({1, pace}, {2, why}, {3, given}, {4, unnoticed})
};

/// It has had its signal, and has until `deadline` to save its work.
struct PreemptionWarned {
  static constexpr std::string_view kKind = "preemption-warned";
  Instant deadline;
  MUSTER_FIELDS({1, deadline})
};

struct Preempted {
  static constexpr std::string_view kKind = "preempted";
  MUSTER_FIELDS()
};

/// Another job needs this background job's CPUs, and gets them at `deadline` if it still does.
struct SuspensionPlanned {
  static constexpr std::string_view kKind = "suspension-planned";
  Instant deadline;
  MUSTER_FIELDS({1, deadline})
};

/// Paced follows each of these two, if the job is to be frozen or thawed.
struct CpusLent {};
struct SuspensionEnded {};

/// Its processes have been saved. Of the checkpoints at intervals, only the first is recorded.
struct Checkpointed {
  static constexpr std::string_view kKind = "checkpointed";
  bool has_stopped = false;  ///< It has then left its node, and its script has no exit status.
  bool ran_out_of_time = false;
  Strings avoided_nodes;  ///< Those on which it could not be restored. They are not stored here.
  MUSTER_FIELDS({1, has_stopped}, {2, ran_out_of_time})
};

struct CheckpointFailed {
  static constexpr std::string_view kKind = "checkpoint-failed";
  std::string problem;
  MUSTER_FIELDS({1, problem})
};

struct Restored {
  static constexpr std::string_view kKind = "restored";
  std::string note;
  MUSTER_FIELDS({1, note})
};

struct ScriptEnded {
  static constexpr std::string_view kKind = "script-ended";
  ExitStatus status;
  bool was_stopped = false;  ///< By the controller, while it still ran.
  bool ran_out_of_time = false;
  std::optional<FirstFailure> first_failure;  ///< It is private, so it is not stored here.
  MUSTER_FIELDS({1, status}, {2, was_stopped}, {3, ran_out_of_time})
};

/// The owner of a job with no script is done with it.
struct AllocationEnded {
  static constexpr std::string_view kKind = "allocation-ended";
  ExitStatus status;
  MUSTER_FIELDS({1, status})
};

struct OutOfMemory {
  static constexpr std::string_view kKind = "out-of-memory";
  std::string node;
  MUSTER_FIELDS({1, node})
};

struct NodeSilent {
  static constexpr std::string_view kKind = "node-silent";
  std::string node;
  MUSTER_FIELDS({1, node})
};

/// The node is silent, so the attempt cannot start or go on. It is still waited for.
struct NodeBlamed {
  std::string node;
};

/// The node did not end the attempt cleanly, and is no longer waited for.
struct NodeLost {
  static constexpr std::string_view kKind = "node-lost";
  std::string node;
  std::string how;  ///< Such as "n3 rebooted".
  Instant last_alive;
  bool may_still_run = false;
  MUSTER_FIELDS({1, node}, {2, how}, {3, last_alive})
};

/// A launch in the script has failed, and blames the machines.
struct MachinesFailed {
  static constexpr std::string_view kKind = "machines-failed";
  ShortVerdict verdict;
  Strings avoided_nodes;
  MUSTER_FIELDS({1, verdict}, {2, avoided_nodes})
};

struct OutlivesNodes {};

struct Thawed {
  static constexpr std::string_view kKind = "thawed";
  std::string node;
  Duration after{};
  MUSTER_FIELDS({1, node}, {2, after})
};

struct LeftoversKilled {
  static constexpr std::string_view kKind = "leftovers-killed";
  std::string processes;
  MUSTER_FIELDS({1, processes})
};

struct NodeReleased {
  std::string node;
  std::optional<Instant> last_alive;  ///< Set if the node is silent.
};

struct NodeDrained {
  static constexpr std::string_view kKind = "node-drained";
  std::string node;
  std::string fault;
  MUSTER_FIELDS({1, node}, {2, fault})
};

/// A node's whole usage for the attempt.
struct UsageReported {
  Usage usage;
};

/// The first node was given up, and its last sample was counted in place of its whole usage.
struct SampleCounted {
  static constexpr std::string_view kKind = "sample-counted";
  Usage usage;
  MUSTER_FIELDS({1, usage})
};
/// A node's health checks explain the failure.
struct FaultFound {
  static constexpr std::string_view kKind = "fault-found";
  Cause cause{};
  std::string text;
  MUSTER_FIELDS({1, cause}, {2, text})
};

// At any time.

struct CancelRequested {
  static constexpr std::string_view kKind = "cancel-requested";
  Actor by{};
  MUSTER_FIELDS({1, by})
};

struct RequeueRequested {
  static constexpr std::string_view kKind = "requeue-requested";
  Actor by{};
  Strings avoided_nodes;
  bool holds = false;
  MUSTER_FIELDS({1, by}, {2, avoided_nodes}, {3, holds})
};

/// The first node of an attempt that was given up has returned with its script's end, and there has
/// been no later attempt. ScriptEnded follows.
struct Reopened {
  static constexpr std::string_view kKind = "reopened";
  std::string node;
  MUSTER_FIELDS({1, node})
};

/// A line of history from release 0.1, which stored only prose.
struct Note {
  static constexpr std::string_view kKind = "note";
  std::string text;
  MUSTER_FIELDS({1, text})
};

// Once all of an attempt's nodes are released.

struct Requeued {
  static constexpr std::string_view kKind = "requeued";
  StopReason reason{};
  std::uint32_t continuation = 0;  ///< Which one this is, if it goes on past its time limit.
  MUSTER_FIELDS({1, reason}, {2, continuation})
};

struct HeldAfterFailedStarts {
  static constexpr std::string_view kKind = "held-after-failed-starts";
  MUSTER_FIELDS()
};

struct Ended {
  JobState state{};
};

using Any =
    std::variant<Submitted, Changed, Held, Released, Forced, Queued, Blocked, DependencyAdded,
                 DependencyMet, DependencyFailed, DeadlineMissed, Allocated, Launched, StartFailed,
                 StepReported, Signalled, Paced, PreemptionWarned, Preempted, ScriptEnded,
                 AllocationEnded, OutOfMemory, NodeSilent, NodeBlamed, NodeLost, NodeReleased,
                 NodeDrained, UsageReported, FaultFound, CancelRequested, RequeueRequested, Note,
                 Requeued, HeldAfterFailedStarts, Ended, Adopted, MachinesFailed, OutlivesNodes,
                 Thawed, LeftoversKilled, Reopened, LimitChanged, Suspended, Resumed,
                 SuspensionPlanned, CpusLent, SuspensionEnded, Checkpointed, CheckpointFailed,
                 Restored, SampleCounted>;

}  // namespace event

struct JobEvent {
  Instant at;
  event::Any what;
};

/// Empty for an event that is not stored.
std::string_view kind_of(const JobEvent& event);

/// The lines that a job's history shows for it, if any.
Strings describe(const JobEvent& event, const Job& job);

/// "by its owner" or "by an administrator".
std::string_view by_whom(Actor actor);

/// "frozen", "stalled", "at half speed" or "at full speed again".
std::string_view describe(Pace pace);

}  // namespace muster::model
