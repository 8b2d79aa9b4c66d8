#include "cli/cluster/commands.h"
#include "command/session.h"

namespace muster::cli {

int wait(const Strings& arguments) {
  return command::with_jobs(
      {.command = "muster wait",
       .usage = "JOB...",
       .about =
           "Waits until the jobs are over, through any restart of the cluster. Exits with 0 if\n"
           "all completed, and otherwise as the first that did not.",
       .examples = "muster wait $(muster submit solve.sh) && ./plot"},
      arguments, command::await_jobs);
}

}  // namespace muster::cli
