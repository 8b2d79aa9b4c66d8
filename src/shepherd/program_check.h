#pragma once

#include <string>
#include <tl/expected.hpp>

#include "base/environment.h"
#include "verdict/reports.h"

namespace muster::shepherd {

struct FoundProgram {
  std::string path;
  Strings libraries;  ///< The paths of those that it loads.
  MUSTER_FIELDS({1, path}, {2, libraries})
};

/// Looks `name` up as it would be in `directory`: on the PATH, and then in the directory itself.
std::optional<std::string> locate_program(const std::string& name, const std::string& directory,
                                          const Environment& environment);

/// Makes sure that the directory, the program, its interpreter and its libraries are all there,
/// without running any of the program's code. It can hang on a mount.
tl::expected<FoundProgram, verdict::HostProblem> check_program(const std::string& name,
                                                               const std::string& directory,
                                                               const Environment& environment);

/// For a program that could not be started: what is wrong with it, or else with the host's limits.
verdict::HostProblem why_it_did_not_start(const std::string& program, const std::string& directory,
                                          const Environment& environment, const Error& error);

}  // namespace muster::shepherd
