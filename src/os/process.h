#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/signals.h"
#include "base/text.h"
#include "os/limits.h"

namespace muster::os {

enum class Grouping : std::uint8_t {
  kOurGroup,
  kOwnGroup,
  kOwnSession,  ///< Out of reach of the terminal, and of Ctrl-C.
};

/// A program to start. It begins with no signal blocked or ignored.
struct Process {
  Strings arguments;
  std::string path;  ///< If empty, arguments[0] is looked up in the PATH of `environment`.
  Environment environment;
  std::string directory;
  /// Maps the child's descriptors to ours. Standard streams not listed get /dev/null.
  std::map<int, int> fds;
  Grouping grouping = Grouping::kOurGroup;
  int signal_when_orphaned = 0;
  bool is_sibling = false;  ///< Our parent is its parent, so we neither wait for it nor count it.
  std::vector<std::uint32_t> cpus;
  std::vector<std::uint32_t> memory_nodes;  ///< The NUMA nodes to allocate from. Empty for any.
  bool memory_may_overflow = false;         ///< Onto other nodes, once the first of those is full.
  std::string pid_variable;                 ///< If set, it holds the process's own id.
  std::vector<ResourceLimit> limits;
  std::optional<mode_t> umask;
};

/// Returns once the program is running, or with the reason why it could not be executed.
Result<pid_t> start(const Process& process);

ExitStatus exit_status_of(int wait_status);

/// Whether a child has ended. It is left to be reaped.
bool has_ended(pid_t child);

/// For the exec family. It points into `words`.
std::vector<char*> argv_of(Strings& words);

}  // namespace muster::os
