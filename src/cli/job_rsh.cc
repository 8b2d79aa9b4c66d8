// muster-rsh: what an MPI library's own mpiexec takes for ssh, inside a Muster job.

#include "cli/commands.h"
#include "command/launch_options.h"
#include "os/self.h"

namespace muster::cli {

int job_rsh(const Strings& arguments) {
  std::span<const std::string> rest = arguments;
  while (!rest.empty() && rest.front().starts_with('-')) {
    const bool has_value = rest.front().size() == 2 && contains("loipF", rest.front().substr(1));
    rest = rest.subspan(std::min<std::size_t>(has_value ? 2 : 1, rest.size()));
  }
  const Environment caller = os::own_environment();
  if (rest.size() < 2 || !caller.contains("MUSTER_JOB_ID")) {
    return command::complain(
        {.cause = "muster-rsh takes a node and a command, and works only inside a job"});
  }
  model::Launch launch{.programs = {{.arguments = {"/bin/sh", "-c", join(rest.subspan(1), " ")}}},
                       .where = {.hosts = {{rest.front(), 1}}},
                       .cpus_per_rank = 1,
                       .serves_mpi = false,
                       .skip_checks = true,
                       .crash_stacks = false};
  // Hydra's proxies share their parent's stdin, which is rank 0's, and is sent on separately.
  launch.input = {};
  return command::launch_job(std::move(launch));
}

}  // namespace muster::cli
