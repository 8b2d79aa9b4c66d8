#include <fmt/core.h>

#include "cli/commands.h"
#include "command/options.h"
#include "os/self.h"

namespace muster::cli {

int shims(const Strings& arguments) {
  const auto parsed = command::parse_only_options(
      {.command = "muster shims",
       .about = "Prints the folder that holds Muster's mpirun and its commands of Slurm and PBS.\n"
                "They are kept apart so that they never hide a site's own by accident.",
       .examples = "export PATH=$(muster shims):$PATH"},
      arguments);
  if (!parsed) return command::complain(parsed.error());
  fmt::print("{}\n", os::installed_file("shims"));
  return 0;
}

}  // namespace muster::cli
