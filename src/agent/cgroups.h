#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/fields.h"
#include "os/cpus.h"
#include "os/fd.h"

namespace muster::agent {

struct Limits {
  std::uint64_t memory_mib = 0;  ///< In each of these, 0 or nothing is no limit.
  os::Cpus cpus;
  std::uint64_t processes = 0;
};

struct MemoryCounts {
  std::uint64_t used_bytes = 0;  ///< Without the page cache, which the kernel can take back.
  std::uint64_t peak_bytes_with_cache = 0;  ///< 0 where the kernel does not say.
  std::uint64_t kills = 0;
  bool has_outgrown_limit = false;  ///< Version 1 does not say: see `watch_for_shortage`.
};

/// A group's folder for each controller. Empty where it cannot be used. In version 2 they are one.
struct Cgroup {
  std::string memory;
  std::string cpuset;
  bool is_version_2 = false;
  std::string freezer;  ///< In version 1. It is made only when it is needed.
  std::string pids;
  std::string devices;

  Cgroup child(const std::string& name) const;

  Result<void> create(const Limits& limits) const;

  /// Moves a process into it. 0 is the calling process, which must then have one thread.
  Result<void> enter(pid_t pid = 0) const;

  std::vector<pid_t> processes() const;

  /// Where the kernel can, kills them all at a stroke, so that none escapes by forking.
  void kill_all() const;

  /// Each of these two says whether it could. Thawing what is not frozen is harmless.
  bool freeze() const;
  bool thaw() const;

  /// After `freeze`, puts `pids` within its reach. Says whether all have stopped.
  bool hold_frozen(const std::vector<pid_t>& pids) const;

  MemoryCounts memory_counts() const;

  /// In version 1, it becomes readable when this group, or one above, is out of memory.
  os::Fd watch_for_shortage() const;

  bool has_reached_process_limit() const;

  void remove() const;

  MUSTER_FIELDS({1, memory}, {2, cpuset}, {3, is_version_2}, {4, freezer}, {5, pids}, {6, devices})
};

}  // namespace muster::agent
