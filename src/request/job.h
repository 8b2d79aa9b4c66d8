#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/fields.h"
#include "base/instant.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"

/// What a batch job asks. The native options and both dialects' directives all parse into it.
/// These types are stored in the queue: add members and enumerators only at the end.
namespace muster {

/// Names a job or a whole array. An array's elements have the ids that follow its own.
enum class JobId : std::uint64_t {};

enum class UserId : std::uint32_t {};

}  // namespace muster

namespace muster::request {

inline constexpr std::uint32_t kMaxGpus = 1024;
inline constexpr std::size_t kMaxArraySize = 100'000;
inline constexpr std::size_t kMaxScriptBytes = 1 * kMiB;
inline constexpr std::size_t kMaxEnvironmentBytes = 1 * kMiB;  ///< With the arguments.

/// A job as a user names it: "27", or "27_3" for one element of an array.
struct JobName {
  JobId id{};
  std::optional<std::uint32_t> index;
  friend bool operator==(const JobName&, const JobName&) = default;
  MUSTER_FIELDS(id, index)
};

struct Dependency {
  /// What the other job, or all of the other array, must have done. For kFailed one element will
  /// do.
  enum class Kind : std::uint8_t { kStarted, kSucceeded, kFailed, kEnded };

  Kind kind = Kind::kSucceeded;
  JobName job;
  friend bool operator==(const Dependency&, const Dependency&) = default;
  MUSTER_FIELDS(kind, job)
};

struct MailOn {
  bool begin = false;
  bool end = false;  ///< However it ends.
  bool fail = false;

  bool any() const { return begin || end || fail; }
  MUSTER_FIELDS(begin, end, fail)
};

/// Which of a job's processes get a signal.
enum class Audience : std::uint8_t {
  kScript,
  kEveryProcess,
  kSteps,  ///< The ranks of its srun and mpirun commands.
};

/// Whose words a job was asked in, which decides the variables that it gets.
enum class Dialect : std::uint8_t { kNative, kSlurm, kPbs };

/// A signal ahead of the time limit.
struct Warning {
  int signal = 0;
  Duration before = 60s;
  Audience audience = Audience::kScript;
  MUSTER_FIELDS(signal, before, audience)
};

/// Holds only what was stated: an empty member takes its default later. Anyone may see it.
struct Job {
  std::string name;
  std::string queue;
  std::string account;
  std::string comment;

  std::optional<std::uint32_t> nodes;
  std::optional<std::uint32_t> tasks;  ///< In all.
  std::optional<std::uint32_t> tasks_per_node;
  std::optional<std::uint32_t> cpus_per_task;
  std::optional<std::uint64_t> memory_per_node_mib;  ///< 0 for all that the node has.
  std::optional<std::uint64_t> memory_per_cpu_mib;
  std::optional<std::uint32_t> gpus_per_node;
  Strings features;
  Strings only_nodes;  ///< If not empty, the nodes to choose from.
  Strings excluded_nodes;
  bool exclusive = false;

  std::optional<Duration> time_limit;  ///< 0 for as long as the queue allows.
  std::optional<Warning> warning;
  std::optional<Instant> begin;
  std::vector<Dependency> dependencies;  ///< All must be met.
  bool held = false;
  std::uint32_t nice = 0;  ///< Lowers its priority.

  std::vector<std::uint32_t> array;  ///< Rising, with no repeats. Empty for a single job.
  std::optional<std::uint32_t> array_limit;

  /// A parser leaves these as they were written. By submission `workdir` is absolute, and the other
  /// two are patterns for `expand_output` (request/job_text.h), relative to it.
  std::string workdir;
  std::string stdout_path;
  std::string stderr_path;  ///< Empty to share the file of stdout.
  bool append = false;      ///< A requeued job always appends.

  std::string mail_to;  ///< Addresses, with commas between.
  MailOn mail_on;

  bool requeue = true;          ///< Whether to run it again if one of its nodes is lost.
  bool outlives_nodes = false;  ///< Whether to go on if a node other than the first is lost.
  bool core_dumps = false;

  // Only for listings, but for the dialect.
  Dialect dialect = Dialect::kNative;
  std::string qos;
  std::string submit_host;
  std::string command;  ///< The path that the script had.

  std::string booking;                    ///< If set, it starts only in a booking of this name.
  std::optional<std::uint32_t> switches;  ///< The most that it wants to span; 0 for the fewest.
  std::optional<Duration> switch_wait;    ///< For how long it would wait for that.
  std::uint32_t continuations = 0;        ///< How often it may be requeued at its time limit.

  MUSTER_FIELDS(name, queue, account, comment, nodes, tasks, tasks_per_node, cpus_per_task,
                memory_per_node_mib, memory_per_cpu_mib, gpus_per_node, features, only_nodes,
                excluded_nodes, exclusive, time_limit, warning, begin, dependencies, held, nice,
                array, array_limit, workdir, stdout_path, stderr_path, append, mail_to, mail_on,
                requeue, outlives_nodes, core_dumps, dialect, qos, submit_host, command, booking,
                switches, switch_wait, continuations)
};

/// What the job runs. Only its owner may see it.
struct Payload {
  std::string script;
  Strings arguments;
  Environment environment;
  std::uint32_t umask = 022;
  bool logs_in = false;  ///< Whether a login shell is to add to the environment.

  MUSTER_FIELDS(script, arguments, environment, umask, logs_in)
};

/// Refuses what contradicts itself or is past a limit, whatever the cluster.
Result<void> validate(const Job& job);
Result<void> validate(const Payload& payload);

/// The keys of `muster submit --dry-run --json`. What was not stated is null.
Json::Object to_json(const Job& job);

}  // namespace muster::request
