#include "cli/commands.h"
#include "command/launch_options.h"

namespace muster::cli {

int run(const Strings& arguments) {
  return command::launch_job(command::parse_launch(
      "muster run",
      "Runs a program, built on any MPI library or on none, on this machine or on many.\n"
      "Failed hosts are replaced by spares, and a job that fails says why.",
      arguments));
}

}  // namespace muster::cli
