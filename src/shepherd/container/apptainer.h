#pragma once

#include <string>

#include "base/environment.h"
#include "base/text.h"

/// Command lines for Apptainer and Singularity. Nothing here does I/O.
namespace muster::shepherd::container {

struct Call {
  Strings arguments;  ///< The runtime's own name comes first.
  Environment environment;
};

struct Runtime {
  bool is_singularity = false;  ///< The older program, and not Apptainer under that name.
  bool is_privileged = false;   ///< It needs no user namespace.
  bool has_nvidia = false;      ///< The host has that driver.
  bool has_amd = false;
};

/// Runs `command` in the container that the variables of `environment` ask for.
Call call_for(const Runtime& runtime, const Strings& command, const std::string& directory,
              Environment environment);

/// Amends any call that a rank makes, so that the program inside finds its launcher and the other
/// ranks, and loads libmuster-watch. What the caller has set is kept.
Call wire_in(const Runtime& runtime, Call call);

/// The folder that `wire_in` may give the ranks of a host as their /dev/shm. Empty if there is
/// none.
std::string shared_memory_folder(const Environment& environment);

}  // namespace muster::shepherd::container
