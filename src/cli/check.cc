#include "cli/commands.h"
#include "command/launch_options.h"

namespace muster::cli {

int check(const Strings& arguments) {
  auto launch = command::parse_launch(
      "muster check",
      "Holds the roll call of muster run, and starts no rank: can each host be reached,\n"
      "and has it the program, its libraries, the directory and room in /dev/shm?",
      arguments);
  if (launch) launch->roll_call_only = true;
  return command::launch_job(std::move(launch));
}

}  // namespace muster::cli
