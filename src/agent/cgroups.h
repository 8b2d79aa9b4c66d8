#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/fields.h"
#include "os/cpus.h"

namespace muster::agent {

/// A group's folder for each controller. Empty where it cannot be used. In version 2 they are one.
struct Cgroup {
  std::string memory;
  std::string cpuset;
  bool is_version_2 = false;
  std::string freezer;  ///< In version 1. It is made only when it is needed.

  Cgroup child(const std::string& name) const;

  /// 0 is no limit, and no CPUs are all of them.
  Result<void> create(std::uint64_t memory_mib, const os::Cpus& cpus) const;

  /// Moves the calling process, which must have one thread, into it.
  Result<void> enter() const;

  std::vector<pid_t> processes() const;

  /// Where the kernel can, kills them all at a stroke, so that none escapes by forking.
  void kill_all() const;

  /// Each of these two says whether it could. Thawing what is not frozen is harmless.
  bool freeze() const;
  bool thaw() const;

  /// After `freeze`, puts `pids` within its reach. Says whether all have stopped.
  bool hold_frozen(const std::vector<pid_t>& pids) const;

  std::uint64_t peak_memory_bytes() const;
  bool has_run_out_of_memory() const;
  void remove() const;

  MUSTER_FIELDS({1, memory}, {2, cpuset}, {3, is_version_2}, {4, freezer})
};

/// The group below which jobs' groups go: `delegated` if it is given, or else our own. The texts
/// are those of /proc/self/mountinfo and /proc/self/cgroup.
Cgroup find_cgroup(std::string_view mounts, std::string_view own_groups,
                   const std::string& delegated);

/// Makes `parent` ready for children, and leaves out the controllers that will not work. Version 2
/// allows no process in a parent, so they move to its child kDaemonGroup: any if `is_delegated`,
/// and otherwise only this one.
Cgroup prepare_cgroup(Cgroup parent, bool is_delegated);

inline constexpr const char* kDaemonGroup = "muster-daemons";

}  // namespace muster::agent
