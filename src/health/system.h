#pragma once

#include <map>

#include "base/signals.h"
#include "health/settings.h"

namespace muster::health {

/// Lower ids of users and groups are the system's.
inline constexpr std::uint32_t kFirstOrdinaryId = 1000;

/// As statvfs gives it to an ordinary user.
struct Space {
  std::uint64_t bytes = 0;
  std::uint64_t free_bytes = 0;
  std::uint64_t inodes = 0;
  std::uint64_t free_inodes = 0;
  std::uint32_t owner = 0;
  std::uint32_t group = 0;
};

struct Output {
  ExitStatus status;
  std::string text;  ///< Both streams.
};

/// All that a check can see or do. Any member may hang, so checks run in children with deadlines.
class System {
 public:
  virtual ~System() = default;

  /// Paths in /sys, /proc, /dev and /etc.
  virtual std::optional<std::string> read(const std::string& path) const = 0;
  virtual void write(const std::string& path, std::string_view text) const = 0;
  virtual Strings list(const std::string& folder) const = 0;  ///< Sorted.
  virtual bool has(const std::string& path) const = 0;

  /// Nothing if we may not look.
  virtual Result<std::optional<Space>> space(const std::string& mount_point) const = 0;

  /// Has the kernel send what it has cached for a file system, and does not wait for that.
  virtual void start_flush(const std::string& mount_point) const = 0;
  /// Nothing if there is no such program. Past `limit` it is killed, and the text says so.
  virtual std::optional<Output> run_within(const Strings& command,
                                           std::optional<Duration> limit) const = 0;
  std::optional<Output> run(const Strings& command) const { return run_within(command, {}); }

  virtual bool is_root() const = 0;
  virtual Instant now() const = 0;
  virtual Duration uptime() const = 0;  ///< The clock of the kernel's log.
  virtual bool is_clock_synchronised() const = 0;

  /// A short benchmark's score. More is faster.
  virtual std::int64_t speed() const = 0;

  /// A file that holds one whole number, from 0 up.
  std::optional<std::int64_t> count(const std::string& path) const;

  /// A file's first line, trimmed. Empty if it cannot be read.
  std::string line(const std::string& path) const;

  /// The paths of what begins with `prefix` in `folder`.
  Strings find(const std::string& folder, std::string_view prefix = "") const;
};

/// What one check remembers from one run to the next.
struct CheckState {
  using Numbers = std::map<std::string, std::int64_t>;

  Numbers lasting;
  Numbers this_boot;
  Numbers faults;  ///< These last too, but only until an administrator resumes the node.
  Numbers recent;  ///< An agent does not write these to its disk.
  MUSTER_FIELDS({1, lasting}, {2, this_boot}, {3, faults}, {4, recent})
};

/// The host as the cluster knows it.
struct Role {
  std::string name;
  bool runs_jobs = true;
  std::uint32_t gpus = 0;  ///< As declared.
  bool is_idle = false;
  std::optional<bool> is_slowed;  ///< Empty until a controller has said.
  bool may_repair = false;
  std::string personal_user;  ///< Set where jobs would run in this user's personal cluster.
  Duration longest_check = Duration::max();
};

/// The result of one run of a check.
struct CheckResult {
  std::optional<Reading> reading;  ///< Empty where there is nothing to check.
  CheckState memory;
  Strings actions;                   ///< For the operations log.
  std::optional<Duration> again_in;  ///< If sooner than usual.
  MUSTER_FIELDS({1, reading}, {2, memory}, {3, actions}, {4, again_in})
};

/// What a check reads and changes while it runs.
struct CheckContext {
  const System& system;
  const Settings& settings;
  const Role& role;
  CheckState memory;
  Strings actions;
  std::optional<Duration> again_in;

  /// Gives the time since which the fault has been found without a break. Call it on each run.
  Instant since(bool is_found);
};

struct KernelRecord {
  std::int64_t serial = 0;
  Instant at;
  std::string text;
};

/// Those that the kernel itself wrote, and that contain `part`, oldest first.
std::vector<KernelRecord> kernel_records(const System& system, std::string_view part);

/// The text of limits.conf, and then that of each file in limits.d.
std::string limits_conf_of(const System& system);

/// The number after `key` in a text like /proc/meminfo.
std::optional<std::int64_t> field_of(std::string_view text, std::string_view key);

/// The last line that is not blank, cut to a length that suits a reason.
std::string last_line(std::string_view text);

/// A count that has lost a share of e for each `period` that has passed.
std::int64_t decayed(std::int64_t count, Duration passed, Duration period);

}  // namespace muster::health
