#pragma once

#include "model/job.h"
#include "protocol/call_rules.h"

/// The calls that make jobs and act on them. One that names several jobs does nothing if any of
/// them is unknown, or is not the caller's.
namespace muster::protocol {

inline constexpr std::size_t kMaxCommandInputBytes = 1 * kMiB;
inline constexpr std::size_t kMaxCommandOutputBytes = 1 * kMiB;

struct Submitted {
  static constexpr std::string_view kKind = "submitted";
  JobId id{};
  Strings warnings;
  MUSTER_FIELDS({1, id}, {2, warnings})
};

struct Submit {
  static constexpr std::string_view kKind = "submit";
  static constexpr CallRules kRules{.access = Access::kUser, .needs_groups = true};
  using Reply = Submitted;

  std::string token;  ///< A second call with the same one gives the first one's job.
  model::JobSpec spec;
  model::Payload payload;
  MUSTER_FIELDS({1, token}, {2, spec}, {3, payload})
};

struct ExpectedStart {
  static constexpr std::string_view kKind = "expected-start";
  JobId id{};  ///< The one that the next job will get.
  std::string queue;
  std::optional<Instant> at;
  Strings nodes;
  std::uint64_t cpus = 0;
  std::string unknown_because;  ///< Set if `at` is not.
  Strings warnings;
  MUSTER_FIELDS({1, id}, {2, queue}, {3, at}, {4, nodes}, {5, cpus}, {6, unknown_because},
                {7, warnings})
};

/// Says when a job would start if it were submitted now, or why it would be refused.
struct TestSubmit {
  static constexpr std::string_view kKind = "test-submit";
  static constexpr CallRules kRules{.access = Access::kUser, .needs_groups = true};
  using Reply = ExpectedStart;

  model::JobSpec spec;
  std::string script;  ///< For the site's submit filter.
  MUSTER_FIELDS({1, spec}, {2, script})
};

/// The reply comes once they are all over.
struct Wait {
  static constexpr std::string_view kKind = "wait";
  static constexpr CallRules kRules{.access = Access::kAnyone, .latency = Latency::kUnbounded};
  using Reply = Done;

  model::JobNames jobs;
  MUSTER_FIELDS({1, jobs})
};

struct CancelJobs {
  static constexpr std::string_view kKind = "cancel";
  static constexpr CallRules kRules{.access = Access::kOwnerOrAdmin, .is_open_to_web = true};
  using Reply = Done;

  model::JobNames jobs;
  bool only_pending = false;  ///< Spares those that have started.
  MUSTER_FIELDS({1, jobs}, {2, only_pending})
};

struct HoldJobs {
  static constexpr std::string_view kKind = "hold";
  static constexpr CallRules kRules{.access = Access::kOwnerOrAdmin};
  using Reply = Done;

  model::JobNames jobs;
  MUSTER_FIELDS({1, jobs})
};

struct ReleaseJobs {
  static constexpr std::string_view kKind = "release";
  static constexpr CallRules kRules{.access = Access::kOwnerOrAdmin};
  using Reply = Done;

  model::JobNames jobs;
  MUSTER_FIELDS({1, jobs})
};

struct ForceJobs {
  static constexpr std::string_view kKind = "force";
  static constexpr CallRules kRules{.access = Access::kAdmin, .action = "force a job to start"};
  using Reply = Done;

  model::JobNames jobs;
  MUSTER_FIELDS({1, jobs})
};

struct RequeueJobs {
  static constexpr std::string_view kKind = "requeue";
  static constexpr CallRules kRules{
      .access = Access::kOwnerOrAdmin, .is_repeatable = false, .needs_groups = true};
  using Reply = Done;

  model::JobNames jobs;
  Strings avoid_nodes;
  bool holds = false;
  MUSTER_FIELDS({1, jobs}, {2, avoid_nodes}, {3, holds})
};

struct SuspendJobs {
  static constexpr std::string_view kKind = "suspend";
  static constexpr CallRules kRules{.access = Access::kAdmin, .action = "suspend a job"};
  using Reply = Done;

  model::JobNames jobs;
  MUSTER_FIELDS({1, jobs})
};

struct ResumeJobs {
  static constexpr std::string_view kKind = "resume";
  static constexpr CallRules kRules{.access = Access::kAdmin, .action = "resume a job"};
  using Reply = Done;

  model::JobNames jobs;
  MUSTER_FIELDS({1, jobs})
};

struct SignalJobs {
  static constexpr std::string_view kKind = "signal";
  static constexpr CallRules kRules{.access = Access::kOwnerOrAdmin, .is_repeatable = false};
  using Reply = Done;

  model::JobNames jobs;
  int signal = 0;
  model::SignalTarget target = model::SignalTarget::kScript;
  MUSTER_FIELDS({1, jobs}, {2, signal}, {3, target})
};

/// Changes those of the jobs that are pending. A change of the time limit alone is also made to
/// those that run.
struct ChangeJobs {
  static constexpr std::string_view kKind = "change";
  static constexpr CallRules kRules{.access = Access::kOwnerOrAdmin, .needs_groups = true};
  using Reply = Done;

  model::JobNames jobs;
  model::SpecChange change;
  MUSTER_FIELDS({1, jobs}, {2, change})
};

/// Adds to the time limit of each job that waits or runs, or takes from it.
struct ShiftTimeLimits {
  static constexpr std::string_view kKind = "shift-time-limits";
  static constexpr CallRules kRules{
      .access = Access::kOwnerOrAdmin, .is_repeatable = false, .needs_groups = true};
  using Reply = Done;

  model::JobNames jobs;
  Duration by{};
  bool is_shorter = false;
  MUSTER_FIELDS({1, jobs}, {2, by}, {3, is_shorter})
};

struct Script {
  static constexpr std::string_view kKind = "script";
  std::string text;
  MUSTER_FIELDS({1, text})
};

struct ShowScript {
  static constexpr std::string_view kKind = "show-script";
  static constexpr CallRules kRules{.access = Access::kOwnerOrAdmin};
  using Reply = Script;

  model::JobName job;
  MUSTER_FIELDS({1, job})
};

/// Ends a job that has no script, as if a script had ended so.
struct EndAllocation {
  static constexpr std::string_view kKind = "end-allocation";
  static constexpr CallRules kRules{.access = Access::kOwnerOrAdmin};
  using Reply = Done;

  model::JobName job;
  ExitStatus status;
  MUSTER_FIELDS({1, job}, {2, status})
};

struct CommandEnded {
  static constexpr std::string_view kKind = "command-ended";
  std::string token;
  ExitStatus status;
  std::string output;  ///< The first kMaxCommandOutputBytes of each.
  std::string errors;
  MUSTER_FIELDS({1, token}, {2, status}, {3, output}, {4, errors})
};

/// Runs a command inside a job, on one of its nodes.
struct RunCommand {
  static constexpr std::string_view kKind = "run-command";
  static constexpr CallRules kRules{.access = Access::kOwner, .latency = Latency::kUnbounded};
  using Reply = CommandEnded;

  std::string token;  ///< A second call with the same one waits for the first one's command.
  model::JobName job;
  std::optional<model::AttemptNumber> attempt;  ///< If set, the command runs only in this attempt.
  std::string node;
  Strings arguments;
  std::string input;
  bool is_bare = false;  ///< With only the variables that describe the node.
  MUSTER_FIELDS({1, token}, {2, job}, {3, attempt}, {4, node}, {5, arguments}, {6, input},
                {7, is_bare})
};

}  // namespace muster::protocol
