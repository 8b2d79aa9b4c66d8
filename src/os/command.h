#pragma once

#include <string>
#include <string_view>

#include "base/units.h"
#include "os/fd.h"
#include "os/process.h"

namespace muster::os {

struct CommandResult {
  ExitStatus status;
  std::string output;
  std::string errors;
};

/// Runs a program to its end and keeps up to 16 MiB of each stream. One that outlasts `limit` is
/// killed, and is an error. This blocks: on an event loop, use Children::capture.
Result<CommandResult> run_command(Process process, Duration limit);

}  // namespace muster::os
