#pragma once

#include "agent/meter/census.h"
#include "verdict/slow/probe.h"

namespace muster::agent {

/// Sees, from /proc alone, what one task does between its making and `finish`.
class TaskWatch {
 public:
  explicit TaskWatch(const std::vector<JobProcess>& processes);

  /// Notes which threads are blocked at this moment, and which sleep.
  void look();

  /// `processes` are those that the task has now.
  verdict::TaskProbe finish(const std::vector<JobProcess>& processes) const;

 private:
  struct ThreadTimes {
    std::chrono::nanoseconds running{};
    std::chrono::nanoseconds queued{};
  };
  struct Counts {
    std::chrono::steady_clock::time_point at;
    std::uint64_t cpu_ticks = 0;
    std::uint64_t system_ticks = 0;
    std::uint64_t bytes = 0;
    std::uint64_t stored_bytes = 0;  ///< From and to storage.
    std::uint64_t major_faults = 0;
    std::map<pid_t, ThreadTimes> threads;
  };

  struct Looks {
    std::uint32_t asleep = 0;
    std::uint32_t blocked = 0;  ///< Of those.
  };

  static Counts count(const std::vector<JobProcess>& processes);

  double share_blocked(pid_t thread, double share_asleep, bool uses_storage) const;

  Counts before_;
  std::map<pid_t, Looks> looks_;
  std::map<std::string, std::uint32_t> looks_by_file_;
};

}  // namespace muster::agent
