#pragma once

#include <sys/types.h>

#include <cstdint>

#include "verdict/stacks.h"

namespace muster::shepherd::stacks {

/// Python's frames of a thread, or those of the main thread if it has none. `fatal_error` is the
/// address of Py_FatalError in the process. This only reads the process's memory, through
/// muster-traceback, but a thread that runs meanwhile may give no frames, or wrong ones.
verdict::Stack read_python_frames(pid_t process, pid_t thread, std::uint64_t fatal_error);

}  // namespace muster::shepherd::stacks
