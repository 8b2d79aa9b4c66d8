#pragma once

#include <cstdint>

/// What libmuster-watch, inside a rank, tells its shepherd. The rank then waits until the shepherd
/// closes the connection.
namespace muster::shepherd::stacks {

/// Holds the name of the shepherd's abstract socket: its process id, a dot and a random word.
inline constexpr const char* kWatchVariable = "MUSTER_WATCH";

/// "muster-shepherd --runtime PATH ARGV..." amends a call of Apptainer, and makes it.
inline constexpr const char* kRuntimeFlag = "--runtime";

struct WatchNote {
  enum class Kind : std::int32_t { kCrashing = 0, kUsedMpi = 1 };
  Kind kind;
  std::int32_t thread;
};

}  // namespace muster::shepherd::stacks
