#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace muster::os {

/// From /proc/PID/stat.
struct ProcessStatus {
  std::string name;
  char state = '?';
  pid_t parent = 0;
  pid_t group = 0;
  std::uint64_t cpu_ticks = 0;
  std::uint64_t reaped_cpu_ticks = 0;  ///< Used by children that it has waited for.
};

/// Nothing if the process or thread is gone.
std::optional<ProcessStatus> status_of(pid_t pid);

std::vector<pid_t> all_processes();

/// Those that were started with `entry`, such as "NAME=value", in their environment.
std::vector<pid_t> processes_with(std::string_view entry);

/// The main thread comes first.
std::vector<pid_t> threads_of(pid_t pid);

/// Who is whose child, at one moment. Making one reads all of /proc.
class ProcessTable {
 public:
  ProcessTable();

  /// Parents come before their children. `ancestor` is not among them.
  std::vector<pid_t> descendants_of(pid_t ancestor) const;

 private:
  std::multimap<pid_t, pid_t> children_;
};

}  // namespace muster::os
