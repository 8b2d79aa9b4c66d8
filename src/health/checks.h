#pragma once

#include <functional>

#include "base/mount_table.h"
#include "health/system.h"

namespace muster::health {

struct Check {
  std::string name;
  std::string subject;
  std::function<std::optional<Reading>(CheckContext&)> measure;
  Duration every{};
  Duration limit = 20s;

  bool gates_admission = false;    ///< The node takes no job until it has answered.
  bool explains_failures = false;  ///< It is run again when a job fails.
  bool holds_if_stuck = false;
  bool is_on_shared_disk = false;  ///< If so, a stuck check means that the mount hangs.

  std::string key() const { return full_name(name, subject); }

  /// Runs the check. `memory` is the state that its last run left.
  CheckResult run(const System& system, const Settings& settings, const Role& role,
                  CheckState memory) const;

  /// The readings to report once the check has outlasted its limit.
  std::vector<Reading> when_stuck(Instant now) const;
};

/// All that a host should check. `mounts` is the text of /proc/self/mountinfo. The checks refer to
/// nothing outside themselves.
std::vector<Check> plan_checks(const Settings& settings, const Role& role, std::string_view mounts);

/// The names of the built-in checks, including those that only the controller makes.
Strings built_in_names();

// Each of these gives nothing where the host lacks what it looks at.
std::optional<Reading> check_memory_errors(CheckContext& context);
std::optional<Reading> check_memory_pressure(CheckContext& context);
std::optional<Reading> check_hardware(CheckContext& context);
std::optional<Reading> check_leftovers(CheckContext& context);

std::optional<Reading> check_raid(CheckContext& context);
std::optional<Reading> check_disks(CheckContext& context);
std::optional<Reading> check_infiniband(CheckContext& context);
std::optional<Reading> check_power_supplies(CheckContext& context);
std::optional<Reading> check_gpus(CheckContext& context);

std::optional<Reading> check_temperature(CheckContext& context);
std::optional<Reading> check_room(CheckContext& context);

/// Also puts the cap on, or takes it off, as the role says.
std::optional<Reading> check_cpu_cap(CheckContext& context);
std::optional<Reading> check_throttling(CheckContext& context);
std::optional<Reading> check_speed(CheckContext& context);

std::optional<Reading> check_clock(CheckContext& context);
/// Finds what the host is set up to do that would harm jobs, and gives the remedy.
std::optional<Reading> check_host_setup(CheckContext& context);
std::optional<Reading> check_usual_services(CheckContext& context);
std::optional<Reading> check_service(CheckContext& context, const ServiceSettings& service);
std::optional<Reading> check_site(CheckContext& context, const SiteCheck& check);

enum class DiskUse : std::uint8_t {
  kShared,      ///< Jobs are held and frozen as it fills.
  kDiscovered,  ///< Likewise, unless it is one user's or group's, or has always been full.
  kNodeOwn,     ///< The node is drained.
  kWatched,     ///< It gets only a warning.
};

std::optional<Reading> check_mount(CheckContext& context, const MountSettings& mount);
/// Learns the node's network mounts, and holds the node while one is missing.
std::optional<Reading> check_known_mounts(CheckContext& context);

/// Where the kernel says how much is waiting to be written to each file system.
inline constexpr std::string_view kWritebackFolder = "/sys/kernel/debug/bdi";
std::optional<Reading> check_space(CheckContext& context, const Mounted& mount, const Marks& marks,
                                   DiskUse use);

}  // namespace muster::health
