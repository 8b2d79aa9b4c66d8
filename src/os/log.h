#pragma once

#include <string_view>

namespace muster::os {

/// Writes a line of a daemon's log to stderr, after a timestamp. A full disk loses only the line.
void log(std::string_view text);

}  // namespace muster::os
