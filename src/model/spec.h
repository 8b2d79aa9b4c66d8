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
#include "os/limits.h"
#include "resource/amounts.h"
#include "resource/topology.h"

/// What a batch job asks for. The native options and both dialects' directives all parse into it.
namespace muster::model {

inline constexpr std::uint32_t kMaxGpus = 1024;
inline constexpr std::uint64_t kMaxNamedCount = 1ULL << 40;
inline constexpr std::uint32_t kMaxOvercommittedTasks = 512;  ///< On a node, as in Slurm.
inline constexpr std::size_t kMaxComponents = 128;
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
  /// do. For kCorresponding, its element with the same index must have succeeded.
  enum class Kind : std::uint8_t { kStarted, kSucceeded, kFailed, kEnded, kCorresponding };
  Kind kind = Kind::kSucceeded;
  JobName job;
  Duration delay{};  ///< It is met this long afterwards.

  friend bool operator==(const Dependency&, const Dependency&) = default;
  MUSTER_FIELDS({1, kind}, {2, job}, {3, delay})
};

MUSTER_LABELS(Dependency::Kind, {kStarted, "started"}, {kSucceeded, "ok"}, {kFailed, "failed"},
              {kEnded, "any"}, {kCorresponding, "corresponding"})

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

/// The GPUs that are not counted by the node, and what comes with any GPU.
struct GpuRequest {
  std::string type;  ///< Of those that are counted here. Empty for any.
  std::optional<std::uint32_t> in_all;
  std::optional<std::uint32_t> per_task;
  std::optional<std::uint32_t> per_socket;
  std::optional<std::uint32_t> tasks_per_gpu;
  std::optional<std::uint32_t> cpus_per_gpu;
  std::optional<std::uint64_t> memory_per_gpu_mib;

  friend bool operator==(const GpuRequest&, const GpuRequest&) = default;
  MUSTER_FIELDS({1, type}, {2, in_all}, {3, per_task}, {4, per_socket}, {5, tasks_per_gpu},
                {6, cpus_per_gpu}, {7, memory_per_gpu_mib})
};

/// How tasks lie on a node's sockets and cores. A count of 0 was not stated.
struct CpuRequest {
  resource::Geometry least;            ///< What a node must have.
  std::uint16_t threads_per_core = 0;  ///< How many the tasks use. The job holds whole cores.
  std::uint16_t tasks_per_core = 0;
  std::uint16_t tasks_per_socket = 0;
  bool overcommits = false;  ///< A node's tasks share the CPUs of one.

  friend auto operator<=>(const CpuRequest&, const CpuRequest&) = default;
  MUSTER_FIELDS({1, least}, {2, threads_per_core}, {3, tasks_per_core}, {4, tasks_per_socket},
                {5, overcommits})
};

/// Asks for the job's processes to be saved when it must leave its node, and restored afterwards.
struct CheckpointRequest {
  Duration every{};    ///< If set, they are also saved this often.
  std::string folder;  ///< Relative to the working directory, which is the default.

  friend bool operator==(const CheckpointRequest&, const CheckpointRequest&) = default;
  MUSTER_FIELDS({1, every}, {2, folder})
};

/// Whether a job's components, and the chunks of PBS, may share a node.
enum class Arrangement : std::uint8_t {
  kFree,     ///< Only if there is no other way.
  kScatter,  ///< Never.
  kPack,     ///< They must all be on one.
};

MUSTER_LABELS(Arrangement, {kFree, "free"}, {kScatter, "scatter"}, {kPack, "pack"})

/// A part of a job whose nodes all have one shape.
struct Component {
  std::optional<std::uint32_t> nodes;  ///< The least, if there is a `most_nodes`.
  std::optional<std::uint32_t> tasks;  ///< In all.
  std::optional<std::uint32_t> tasks_per_node;
  std::optional<std::uint32_t> cpus_per_task;
  resource::StatedAmounts per_node;  ///< Its CPUs are a minimum. A memory of 0 means all of it.
  std::optional<std::uint64_t> memory_per_cpu_mib;
  Strings features;
  Strings only_nodes;  ///< If not empty, the nodes to choose from.
  Strings excluded_nodes;
  bool exclusive = false;

  std::optional<std::uint32_t> most_nodes;
  bool wants_fewest_nodes = false;  ///< Otherwise it takes as many as are free, up to the most.
  Strings required_nodes;
  bool excludes_other_users = false;
  std::optional<std::string> queue;  ///< Whose nodes it uses, if not those of the job's queue.
  GpuRequest gpus;
  CpuRequest cpus;

  /// Set for the chunks of PBS's select, to their OMP_NUM_THREADS. Several chunks may share a node,
  /// and what is said here of a node then holds for each of them.
  std::optional<std::uint32_t> threads_per_chunk;
  Environment step_defaults;  ///< srun's variables, without their SLURM_.

  friend bool operator==(const Component&, const Component&) = default;
  MUSTER_FIELDS({1, nodes}, {2, tasks}, {3, tasks_per_node}, {4, cpus_per_task}, {5, per_node},
                {6, memory_per_cpu_mib}, {7, features}, {8, only_nodes}, {9, excluded_nodes},
                {10, exclusive}, {11, most_nodes}, {12, wants_fewest_nodes}, {13, required_nodes},
                {14, excludes_other_users}, {15, queue}, {16, gpus}, {17, cpus},
                {18, threads_per_chunk}, {19, step_defaults})
};

/// A parser fills in only what was stated. The controller adds the site's defaults when it accepts
/// the job, and a later change makes a new spec. Anyone may see it.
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
  std::vector<Dependency> dependencies;  ///< All must be met, unless `needs_one_dependency`.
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

  Strings queue_choices;  ///< If there are several, it runs in the first that can start it.
  resource::NamedAmounts licences;
  Arrangement arrangement = Arrangement::kFree;
  bool needs_one_dependency = false;
  std::string stdin_path;  ///< A pattern, as for the output. Empty for no input.

  std::optional<Instant> deadline;     ///< By when it must have ended. Its limit is cut to fit,
  std::optional<Duration> least_time;  ///< but not below this, which is otherwise all of it.

  std::optional<CheckpointRequest> checkpoint;

  /// The last moment at which it can start and still meet its deadline.
  std::optional<Instant> latest_start() const;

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
                {30, booking}, {31, switches}, {32, switch_wait}, {33, continuations},
                {34, queue_choices}, {35, licences}, {36, arrangement}, {37, needs_one_dependency},
                {38, stdin_path}, {39, deadline}, {40, least_time}, {42, checkpoint})
};

/// What the job runs. Only its owner may see it.
struct Payload {
  std::string script;  ///< Empty for a job of the kind kAllocation.
  Strings arguments;
  Environment environment;
  std::uint32_t umask = 022;
  bool logs_in = false;                   ///< Whether a login shell is to add to the environment.
  std::vector<os::ResourceLimit> limits;  ///< The submitter's. Only the soft ones count.
  std::optional<std::uint32_t> group;     ///< The submitter's current one.
  MUSTER_FIELDS({1, script}, {2, arguments}, {3, environment}, {4, umask}, {5, logs_in},
                {6, limits}, {7, group})
};

/// Refuses what contradicts itself or is past a limit, whatever the cluster.
Result<void> validate(const JobSpec& job);
Result<void> validate(const Payload& payload, JobKind kind = JobKind::kBatch);

/// An object of counts by name, or null if there are none.
Json to_json(const resource::NamedAmounts& named);

/// The keys of `muster submit --dry-run --json`. What was not stated is null.
Json::Object to_json(const JobSpec& job);

}  // namespace muster::model
