#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "os/process.h"
#include "verdict/reports.h"

/// Entering a container looks at files, and so can hang. A process therefore starts as
/// muster-shepherd, which then becomes the runtime.
namespace muster::shepherd::container {

/// Whether its variables ask for a container. One that calls the runtime itself has made its
/// choice.
bool is_wanted(const std::string& program, const Environment& environment);

/// Amends a process that is to run in a container, or that is itself the runtime.
void prepare(os::Process& process);

bool is_entry(const Strings& arguments);

/// For the arguments of muster-shepherd, if they are an entry. Returns only on failure.
Error enter(const Strings& arguments);

/// Starts the container once, and looks in it for the program and its libraries. This blocks.
std::optional<verdict::HostProblem> check(const std::string& program, const std::string& directory,
                                          const Environment& environment);

}  // namespace muster::shepherd::container
