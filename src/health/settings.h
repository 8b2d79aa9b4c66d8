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
  MUSTER_FIELDS({1, millionths}, {2, bytes})
};

struct Marks {
  Mark warn{10 * Mark::kPercent, 2048 * kGiB};
  Mark hold{3 * Mark::kPercent, 200 * kGiB};
  Mark freeze{1 * Mark::kPercent, 50 * kGiB};
  MUSTER_FIELDS({1, warn}, {2, hold}, {3, freeze})
};

// In each of these, an empty `hosts` means every host that runs jobs.

struct MountSettings {
  std::string path;
  Strings hosts;
  std::string type;  ///< Empty for any.
  bool is_shared = true;
  Marks marks;
  MUSTER_FIELDS({1, path}, {2, hosts}, {3, type}, {4, is_shared}, {5, marks})
};

struct ServiceSettings {
  std::string unit;
  Strings hosts;
  Strings test;  ///< Makes a real request, since a running service may not answer.
  std::uint32_t restarts = 3;
  MUSTER_FIELDS({1, unit}, {2, hosts}, {3, test}, {4, restarts})
};

struct SiteCheck {
  std::string name;
  Strings hosts;
  Strings command;
  std::optional<Duration> every;
  Duration limit = 1min;
  Need need = Need::kDrain;
  MUSTER_FIELDS({1, name}, {2, hosts}, {3, command}, {4, every}, {5, limit}, {6, need})
};

struct RoomSettings {
  Strings hosts;
  std::string file;  ///< In millidegrees, as hwmon has it.
  Strings command;   ///< Prints degrees.

  /// The degrees at which to hold, slow, freeze and power off.
  std::vector<std::uint32_t> steps{30, 33, 37, 41};
  MUSTER_FIELDS({1, hosts}, {2, file}, {3, command}, {4, steps})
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

  /// Without the checks of other hosts, whose commands may hold secrets.
  Settings on(const std::string& host, bool runs_jobs) const {
    const auto is_elsewhere = [&](const auto& check) {
      return check.hosts.empty() ? !runs_jobs : std::ranges::count(check.hosts, host) == 0;
    };
    Settings own = *this;
    std::erase_if(own.services, is_elsewhere);
    std::erase_if(own.checks, is_elsewhere);
    if (std::ranges::count(room.hosts, host) == 0) own.room = {};
    return own;
  }

  /// For the checks whose faults are rare, and can wait a little.
  Duration seldom_every() const { return std::min(4 * every, std::max(every, slow_every)); }
  /// For how long a shared disk can hang before that is noticed.
  Duration unnoticed_hang() const { return every + mount_limit; }

  bool is_off(const std::string& check, const std::string& subject = "") const {
    return std::ranges::count(off, check) + std::ranges::count(off, full_name(check, subject)) != 0;
  }
  MUSTER_FIELDS({1, every}, {2, slow_every}, {3, mount_limit}, {4, off}, {5, corrected_per_day},
                {6, marks}, {7, room}, {8, mounts}, {9, services}, {10, checks})
};

}  // namespace muster::health
