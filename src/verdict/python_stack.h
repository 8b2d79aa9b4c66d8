#pragma once

#include <map>

#include "verdict/stacks.h"

namespace muster::verdict {

/// Reads the tracebacks that CPython prints at a fatal error, by the id that it gives each thread.
/// A thread that runs no Python is left out, and so is anything that is not a frame.
std::map<std::uint64_t, Stack> parse_python_threads(std::string_view dump);

/// Puts Python's frames in the place of the interpreter's own. Of the compiled frames, those stay
/// that the innermost line of Python has called.
Stack with_python_frames(const Stack& compiled, const Stack& python);

/// Whether a file lies in the folders of Python's library, or of its installed packages.
bool is_installed_for_python(std::string_view path);

}  // namespace muster::verdict
