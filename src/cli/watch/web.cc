#include <unistd.h>

#include "cli/cluster/commands.h"
#include "command/session.h"
#include "os/process.h"
#include "os/self.h"

namespace muster::cli {

/// The server is a program of its own, so that no other command pays to load its libraries.
int web(const Strings& arguments) {
  Strings line{os::installed_file("muster-web")};
  line.insert(line.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv = os::argv_of(line);
  execv(argv[0], argv.data());
  return command::complain(system_error("cannot start " + line[0]), command::kRefused);
}

}  // namespace muster::cli
