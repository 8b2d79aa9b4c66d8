#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"

namespace muster::os {

/// From /proc/PID/stat.
struct ProcessStatus {
  std::string name;
  char state = '?';
  pid_t parent = 0;
  pid_t group = 0;
  std::uint64_t cpu_ticks = 0;
  std::uint64_t reaped_cpu_ticks = 0;  ///< Used by children that it has waited for.
  std::uint64_t system_ticks = 0;      ///< The kernel's part of both of those.
  std::uint64_t major_faults = 0;
  std::uint64_t resident_pages = 0;
  std::uint64_t start_ticks = 0;  ///< With its id, this tells it from every other process.
  std::uint32_t last_cpu = 0;
  bool has_terminal = false;
  bool is_forked_copy = false;  ///< It has executed no program since it was forked.
};

/// Where a thread sleeps, from /proc/TID/syscall.
struct SystemCall {
  long number = 0;  ///< -1 if it waits for a page, in no call.
  std::uint64_t first_argument = 0;
  std::uint64_t stack_pointer = 0;
  std::uint64_t program_counter = 0;
};

/// Nothing if the thread runs, or is not ours to trace.
std::optional<SystemCall> system_call_of(pid_t thread);

Duration duration_of_ticks(std::uint64_t ticks);

/// A file in the process's folder of /proc. Empty if it cannot be read.
std::string proc_file(pid_t pid, std::string_view name);

/// The word after `label` on the line that starts with that, in a file such as /proc/meminfo.
std::string_view word_after(std::string_view lines, std::string_view label);

/// That word as a number. 0 if there is none.
std::uint64_t count_in(std::string_view lines, std::string_view label);

/// A variable's value in the text of /proc/PID/environ.
std::string_view variable_in(std::string_view environment, std::string_view name);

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
