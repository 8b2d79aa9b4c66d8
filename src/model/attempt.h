#pragma once

#include "base/signals.h"
#include "model/spec.h"
#include "model/usage.h"
#include "model/verdict.h"

namespace muster::model {

/// Counts a job's attempts from 1.
enum class AttemptNumber : std::uint32_t {};

/// Why an attempt's nodes are being given back.
enum class StopReason : std::uint8_t {
  kNone,
  kFinished,  ///< Its script has ended.
  kCancelled,
  kRequeued,
  kNodeLost,
  kNodeBroken,    ///< A node could not start it, and has been drained.
  kNodeUnsuited,  ///< A node could not start it, though it may start others.
  kUserUnknown,
  kScriptUnreadable,  ///< The controller could not read what the job is to run.
  kPreempted,
  kContinued,  ///< It has reached its time limit, and asked to go on.
  kVacated,    ///< It was saved in a checkpoint, as its node is needed for maintenance.
};

MUSTER_LABELS(StopReason, {kNone, "none"}, {kFinished, "finished"}, {kCancelled, "cancelled"},
              {kRequeued, "requeued"}, {kNodeLost, "node-lost"}, {kNodeBroken, "node-broken"},
              {kNodeUnsuited, "node-unsuited"}, {kUserUnknown, "user-unknown"},
              {kScriptUnreadable, "script-unreadable"}, {kPreempted, "preempted"},
              {kContinued, "continued"}, {kVacated, "vacated"})

/// What one of a job's components has on one node.
struct ComponentShare {
  std::uint32_t component = 0;
  std::uint32_t tasks = 0;
  resource::Amounts resources;
  friend bool operator==(const ComponentShare&, const ComponentShare&) = default;
  MUSTER_FIELDS({1, component}, {2, tasks}, {3, resources})
};

/// What an attempt has on one node.
struct NodeAllocation {
  std::string node;
  std::uint32_t tasks = 0;
  resource::Amounts resources;
  bool is_released = false;
  std::vector<ComponentShare> shares;  ///< Empty if the job has one component.
  bool was_silent = false;    ///< It was released unheard, so the attempt may still run there.
  bool borrows_cpus = false;  ///< It needs CPUs of background jobs that are suspended there.

  friend bool operator==(const NodeAllocation&, const NodeAllocation&) = default;
  MUSTER_FIELDS({1, node}, {2, tasks}, {3, resources}, {4, is_released}, {5, shares},
                {6, was_silent}, {7, borrows_cpus})
};

/// The script runs on the first node.
using Allocation = std::vector<NodeAllocation>;

/// The nodes of one component, with what it has on each.
Allocation part_of(const Allocation& allocation, std::uint32_t component);

/// One srun of an attempt.
struct Step {
  std::uint32_t number = 0;
  std::string name;
  std::string nodes;  ///< Folded, as in "n[1-4]".
  std::uint32_t node_count = 0;
  std::uint32_t tasks = 0;
  resource::Amounts resources;  ///< On all its nodes together.
  Instant started;
  std::optional<Instant> ended;  ///< Never set if its first node was lost.
  ExitStatus status;
  StepUsage usage;

  friend bool operator==(const Step&, const Step&) = default;
  MUSTER_FIELDS({1, number}, {3, name}, {4, nodes}, {5, node_count}, {6, tasks}, {7, resources},
                {8, started}, {9, ended}, {10, status}, {11, usage})
};

/// A job's current attempt holds this many of its latest steps. The database keeps them all.
inline constexpr std::size_t kMostStepsHeld = 500;

/// How fast a running job is allowed to go. The clock of its time limit runs as fast.
enum class Pace : std::uint8_t {
  kFull,
  kHalf,
  kStalled,  ///< Nothing holds it back but a file system that hangs, and its clock stands still.
  kFrozen,
};

MUSTER_LABELS(Pace, {kFull, "full"}, {kHalf, "half"}, {kStalled, "stalled"}, {kFrozen, "frozen"})

Pace slower_of(Pace a, Pace b);

/// The part of `length` that does not count at that pace.
Duration discount(Pace pace, Duration length);

struct Pacing {
  Pace pace = Pace::kFull;
  std::string why;
  Instant since;  ///< Zero if the pace has never changed.
  Duration given_before{};

  /// What has been added to the time limit.
  Duration given(Instant now) const {
    return given_before + discount(pace, std::max(now - since, 0ms));
  }

  friend bool operator==(const Pacing&, const Pacing&) = default;
  MUSTER_FIELDS({1, pace}, {2, why}, {3, since}, {4, given_before})
};

/// One try at running a job: from being given nodes until all of them are released.
struct Attempt {
  AttemptNumber number{};
  std::optional<Instant> started;  ///< When it was given its nodes.
  std::optional<Instant> ended;    ///< When its script ended, or was last known to run.
  Allocation allocation;
  std::string group;                  ///< The group that is charged.
  std::optional<Duration> cut_limit;  ///< Its time limit, if that was cut to fit a booking.
  bool is_launched = false;           ///< The first node may have been told to run the script.
  bool is_cancelled = false;          ///< Even if its script has ended first.
  bool was_requeued = false;          ///< The job went back to the queue after it.
  bool outlives_nodes = false;        ///< A launch in it has said that it can do without some.
  bool is_suspended = false;          ///< By an administrator, and so it is to stay frozen.
  std::optional<Instant> preemption_deadline;
  std::optional<Instant> suspend_at;  ///< When it is to be, or was, suspended for another job.
  bool lends_cpus = false;            ///< It has been, and other jobs may use its CPUs.
  Pacing pacing;
  StopReason stop = StopReason::kNone;
  std::optional<ExitStatus> status;
  ShortVerdict verdict;   ///< The cause that Muster observed.
  bool has_clue = false;  ///< A node's checks or limits have added to that.
  // Only its owner and administrators see these two.
  ShortVerdict from_log;  ///< Takes the place of `verdict`, where the first failure says more.
  std::optional<FirstFailure> first_failure;
  Usage usage;  ///< On the nodes that have been released. A listing adds the others' samples.
  std::optional<Instant> sampled;  ///< When those were taken. It is set only in a listing.
  std::vector<Step> steps;

  friend bool operator==(const Attempt&, const Attempt&) = default;
  MUSTER_FIELDS({1, number}, {2, started}, {3, ended}, {4, allocation}, {5, group}, {6, cut_limit},
                {7, is_launched}, {8, is_cancelled}, {9, was_requeued}, {10, preemption_deadline},
                {11, pacing}, {12, stop}, {13, status}, {14, verdict}, {15, from_log}, {16, usage},
                {17, steps}, {18, outlives_nodes}, {19, first_failure}, {20, has_clue},
                {21, sampled}, {22, is_suspended}, {25, suspend_at}, {26, lends_cpus})
};

/// Stands for the attempt of a job that has none at present.
extern const Attempt kNoAttempt;

Strings nodes_of(const Attempt& attempt);

/// On all its nodes together.
resource::Amounts resources_of(const Attempt& attempt);

/// For how long it has run, less the time that it was given back.
Duration elapsed(const Attempt& attempt, Instant now);

/// Whether anything is known of its usage: a node has sampled it, or its script has ended.
bool is_measured(const Attempt& attempt);

/// The share of its CPUs' time that it has made use of.
std::optional<double> efficiency(const Attempt& attempt);

/// The share of the time for which its GPUs were busy.
std::optional<double> gpu_efficiency(const Attempt& attempt);

}  // namespace muster::model
