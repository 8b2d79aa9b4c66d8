#include "launch/where_is.h"

#include <fmt/core.h>
#include <unistd.h>

#include "os/self.h"
#include "shepherd/program_check.h"
#include "shepherd/rank_environment.h"

namespace muster::launch {
namespace {

std::optional<std::string> find_here(const verdict::HostProblem& problem, const wire::Job& job,
                                     const model::Program& program) {
  const std::string directory = shepherd::directory_of(job, program);
  const Environment environment = shepherd::environment_of(job, program);
  if (problem.cause != verdict::Cause::kMissingLibrary) {
    return shepherd::locate_program(problem.missing, directory, environment);
  }
  const auto found = shepherd::check_program(program.arguments.front(), directory, environment);
  for (const std::string& path : found ? found->libraries : Strings{}) {
    if (base_name(path) == problem.missing) return path;
  }
  return std::nullopt;
}

}  // namespace

std::string where_leader_has(const verdict::HostProblem& problem, const wire::Job& job) {
  for (const model::Program& program : job.programs) {
    if (problem.missing == shepherd::directory_of(job, program)) {
      if (access(problem.missing.c_str(), X_OK) != 0)
        return "create it, or name another with --wdir";
      return fmt::format("{} has it; mount it on the other hosts, or name another with --wdir",
                         os::host_name());
    }
    if (const auto path = find_here(problem, job, program)) {
      return fmt::format("{} has it in {}; mount that folder on the other hosts, or copy it there",
                         os::host_name(), folder_of(*path));
    }
  }
  return "";
}

}  // namespace muster::launch
