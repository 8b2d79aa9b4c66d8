#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/fields.h"
#include "base/ids.h"
#include "base/instant.h"
#include "base/json.h"
#include "base/labels.h"
#include "base/text.h"
#include "base/units.h"
#include "resource/amounts.h"

/// What a batch job asks for. The native options and both dialects' directives all parse into it.
namespace muster::model {

inline constexpr std::uint32_t kMaxGpus = 1024;
inline constexpr std::size_t kMaxArraySize = 100'000;
inline constexpr std::size_t kMaxScriptBytes = 1 * kMiB;
inline constexpr std::size_t kMaxEnvironmentBytes = 1 * kMiB;  ///< With the arguments.

/// A job as a user names it: "27", or "27_3" for one element of an array.
struct JobName {
  JobId id{};
  std::optional<std::uint32_t> index;

  friend bool operator==(const JobName&, const JobName&) = default;
  MUSTER_FIELDS({1, id}, {2, index})
};

using JobNames = std::vector<JobName>;

struct Dependency {
  /// What the other job, or all of the other array, must have done. For kFailed one element will
  /// do.
  enum class Kind : std::uint8_t { kStarted, kSucceeded, kFailed, kEnded };
  Kind kind = Kind::kSucceeded;
  JobName job;

  friend bool operator==(const Dependency&, const Dependency&) = default;
  MUSTER_FIELDS({1, kind}, {2, job})
};

MUSTER_LABELS(Dependency::Kind, {kStarted, "started"}, {kSucceeded, "ok"}, {kFailed, "failed"},
              {kEnded, "any"})

struct MailOn {
  bool begin = false;
  bool end = false;  ///< However it ends.
  bool fail = false;

  bool any() const { return begin || end || fail; }
  friend bool operator==(const MailOn&, const MailOn&) = default;
  MUSTER_FIELDS({1, begin}, {2, end}, {3, fail})
};

/// Which of a job's processes get a signal.
enum class SignalTarget : std::uint8_t {
  kScript,
  kEveryProcess,
  kSteps,  ///< The ranks of its srun and mpirun commands.
};

MUSTER_LABELS(SignalTarget, {kScript, "script"}, {kEveryProcess, "all"}, {kSteps, "steps"})

/// The dialect in which a job was submitted, which decides the variables that it gets.
enum class Dialect : std::uint8_t { kNative, kSlurm, kPbs };

MUSTER_LABELS(Dialect, {kNative, "native"}, {kSlurm, "slurm"}, {kPbs, "pbs"})

enum class JobKind : std::uint8_t {
  kBatch,       ///< It runs a script, and ends when the script does.
  kAllocation,  ///< It only holds its nodes for steps, until its owner ends it, as salloc does.
};

MUSTER_LABELS(JobKind, {kBatch, "batch"}, {kAllocation, "allocation"})

/// A signal ahead of the time limit.
struct Warning {
  int signal = 0;
  Duration before = 60s;
  SignalTarget target = SignalTarget::kScript;

  friend bool operator==(const Warning&, const Warning&) = default;
  MUSTER_FIELDS({1, signal}, {2, before}, {3, target})
};

/// A part of a job whose nodes all have one shape.
struct Component {
  std::optional<std::uint32_t> nodes;
  std::optional<std::uint32_t> tasks;  ///< In all.
  std::optional<std::uint32_t> tasks_per_node;
  std::optional<std::uint32_t> cpus_per_task;
  resource::StatedAmounts per_node;  ///< Added to its tasks' CPUs. A memory of 0 means all of it.
  std::optional<std::uint64_t> memory_per_cpu_mib;
  Strings features;
  Strings only_nodes;  ///< If not empty, the nodes to choose from.
  Strings excluded_nodes;
  bool exclusive = false;

  friend bool operator==(const Component&, const Component&) = default;
  MUSTER_FIELDS({1, nodes}, {2, tasks}, {3, tasks_per_node}, {4, cpus_per_task}, {5, per_node},
                {6, memory_per_cpu_mib}, {7, features}, {8, only_nodes}, {9, excluded_nodes},
                {10, exclusive})
};

/// A parser fills in only what was stated. The controller adds the site's defaults when it accepts
/// the job, and from then on the spec never changes. Anyone may see it.
struct JobSpec {
  JobKind kind = JobKind::kBatch;
  std::string name;
  std::string queue;
  std::string account;
  std::string comment;

  std::vector<Component> components{Component{}};  ///< A valid spec has at least one.

  std::optional<Duration> time_limit;  ///< 0 for as long as the queue allows.
  bool has_default_limit = false;      ///< Whether the controller chose `time_limit`.
  std::optional<Warning> warning;
  std::optional<Instant> begin;
  std::vector<Dependency> dependencies;  ///< All must be met.
  bool is_singleton = false;             ///< It waits for its owner's other jobs of the same name.
  bool held = false;                     ///< Whether it was submitted with a hold.
  std::uint32_t nice = 0;                ///< Lowers its priority.

  /// Rising, with no repeats. Empty for a single job, and in the spec that the elements share.
  std::vector<std::uint32_t> array;
  std::optional<std::uint32_t> array_limit;

  /// A parser leaves these as they were written. By submission `workdir` is absolute, and the other
  /// two are patterns for `expand_output` (model/spec_text.h), relative to it.
  std::string workdir;
  std::string stdout_path;
  std::string stderr_path;  ///< Empty to share the file of stdout.
  bool append = false;      ///< A requeued job always appends.

  std::string mail_to;  ///< Addresses, with commas between.
  MailOn mail_on;
  bool requeue = true;          ///< Whether to run it again if one of its nodes is lost.
  bool outlives_nodes = false;  ///< Whether to go on if a node other than the first is lost.
  bool core_dumps = false;

  Dialect dialect = Dialect::kNative;
  std::string qos;  ///< This and the next two are only shown in listings.
  std::string submit_host;
  std::string command;  ///< The path that the script had.

  std::string booking;                    ///< If set, it starts only in a booking of this name.
  std::optional<std::uint32_t> switches;  ///< The most that it wants to span; 0 for the fewest.
  std::optional<Duration> switch_wait;    ///< For how long it would wait for that.
  std::uint32_t continuations = 0;        ///< How often it may be requeued at its time limit.

  /// The component on whose first node the script runs.
  Component& first() { return components.at(0); }
  const Component& first() const { return components.at(0); }

  friend bool operator==(const JobSpec&, const JobSpec&) = default;
  MUSTER_FIELDS({1, kind}, {2, name}, {3, queue}, {4, account}, {5, comment}, {6, components},
                {7, time_limit}, {8, has_default_limit}, {9, warning}, {10, begin},
                {11, dependencies}, {12, is_singleton}, {13, held}, {14, nice}, {15, array},
                {16, array_limit}, {17, workdir}, {18, stdout_path}, {19, stderr_path},
                {20, append}, {21, mail_to}, {22, mail_on}, {23, requeue}, {24, outlives_nodes},
                {25, core_dumps}, {26, dialect}, {27, qos}, {28, submit_host}, {29, command},
                {30, booking}, {31, switches}, {32, switch_wait}, {33, continuations})
};

/// What the job runs. Only its owner may see it.
struct Payload {
  std::string script;  ///< Empty for a job of the kind kAllocation.
  Strings arguments;
  Environment environment;
  std::uint32_t umask = 022;
  bool logs_in = false;  ///< Whether a login shell is to add to the environment.
  MUSTER_FIELDS({1, script}, {2, arguments}, {3, environment}, {4, umask}, {5, logs_in})
};

/// Refuses what contradicts itself or is past a limit, whatever the cluster.
Result<void> validate(const JobSpec& job);
Result<void> validate(const Payload& payload, JobKind kind = JobKind::kBatch);

/// The keys of `muster submit --dry-run --json`. What was not stated is null.
Json::Object to_json(const JobSpec& job);

}  // namespace muster::model
