#pragma once

#include <algorithm>
#include <array>

#include "health/reading.h"

/// The part of muster.toml that says what to check. It travels to the agents.
namespace muster::health {

inline constexpr std::uint64_t kGiB = 1024 * kMiB;

/// An amount of free space: a share of the disk or some bytes, whichever is less.
struct Mark {
  static constexpr std::uint32_t kPercent = 10'000;

  std::uint32_t millionths = 100 * kPercent;
  std::uint64_t bytes = INT64_MAX;

  double on(double disk_bytes) const {
    return std::min(disk_bytes * millionths / 1e6, static_cast<double>(bytes));
  }
  MUSTER_FIELDS(millionths, bytes)
};

struct Marks {
  Mark warn{10 * Mark::kPercent, 2048 * kGiB};
  Mark hold{3 * Mark::kPercent, 200 * kGiB};
  Mark freeze{1 * Mark::kPercent, 50 * kGiB};
  MUSTER_FIELDS(warn, hold, freeze)
};

// In each of these, no hosts stands for all that run jobs.

struct MountSettings {
  std::string path;
  Strings hosts;
  std::string type;  ///< Empty for any.
  bool is_shared = true;
  Marks marks;
  MUSTER_FIELDS(path, hosts, type, is_shared, marks)
};

struct ServiceSettings {
  std::string unit;
  Strings hosts;
  Strings test;  ///< A real request, for a service can run and not serve.
  std::uint32_t restarts = 3;
  MUSTER_FIELDS(unit, hosts, test, restarts)
};

struct SiteCheck {
  std::string name;
  Strings hosts;
  Strings command;
  std::optional<Duration> every;
  Duration limit = 1min;
  Need need = Need::kDrain;
  MUSTER_FIELDS(name, hosts, command, every, limit, need)
};

struct RoomSettings {
  Strings hosts;
  std::string file;  ///< In millidegrees, as hwmon has it.
  Strings command;   ///< Prints degrees.

  /// The degrees at which to hold, slow, freeze and power off.
  std::vector<std::uint32_t> steps{30, 33, 37, 41};
  MUSTER_FIELDS(hosts, file, command, steps)
};

struct Settings {
  Duration every = 30s;
  Duration slow_every = 15min;  ///< For the checks that cost more.
  Duration mount_limit = 5s;
  Strings off;  ///< Checks by name, or by name and subject.
  std::uint32_t corrected_per_day = 24;
  Marks marks;
  RoomSettings room;
  std::vector<MountSettings> mounts;
  std::vector<ServiceSettings> services;
  std::vector<SiteCheck> checks;

  /// For the checks whose faults are rare, and can wait a little.
  Duration seldom_every() const { return std::min(4 * every, std::max(every, slow_every)); }
  bool is_off(const std::string& check, const std::string& subject = "") const {
    return std::ranges::count(off, check) + std::ranges::count(off, full_name(check, subject)) != 0;
  }
  MUSTER_FIELDS(every, slow_every, mount_limit, off, corrected_per_day, marks, room, mounts,
                services, checks)
};

}  // namespace muster::health
