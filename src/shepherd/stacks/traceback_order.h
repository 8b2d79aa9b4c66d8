#pragma once

#include <cstdint>

namespace muster::shepherd::stacks {

/// What muster-stack asks of muster-traceback, on its stdin. The addresses are the rank's.
struct TracebackOrder {
  std::uint64_t fatal_error;     ///< Python's Py_FatalError.
  std::uint64_t thread_pointer;  ///< That of the thread whose variables the call is to see.
};

/// The descriptor on which muster-traceback has the rank's /proc/PID/mem, for reading only.
inline constexpr int kRankMemoryFd = 3;

}  // namespace muster::shepherd::stacks
