// muster-pmix LAUNCH HOST SCRATCH_DIRECTORY WAITING_WORLDS: a host's PMIx server. Only a shepherd
// starts it.
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "os/self.h"
#include "shepherd/pmix/server.h"

int main(int argc, char** argv) {
  using namespace muster;
  const Strings arguments(argv + 1, argv + argc);
  const auto waiting =
      arguments.size() == 4 ? parse_integer<std::size_t>(arguments[3]) : std::nullopt;
  if (!waiting) {
    fmt::print(stderr, "muster-pmix: only a shepherd starts this program\n");
    return 2;
  }
  os::prepare_standard_streams();
  // A batch system signals all of a job's processes, and the ranks may need us to the last.
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2}) std::signal(signal, SIG_IGN);

  // A library that came with Muster takes the plugins that came with it, and never a site's.
  if (const std::string plugins = os::installed_file("lib/pmix");
      access(plugins.c_str(), F_OK) == 0) {
    setenv("PMIX_MCA_mca_base_component_path", plugins.c_str(), 1);
  }

  shepherd::pmix::Server server({arguments[0], arguments[1], arguments[2]}, *waiting);
  const auto result = server.run();
  if (!result) fmt::print(stderr, "{}\n", result.error().text());
  _exit(result ? 0 : 1);  // OpenPMIx's threads still run, and stopping them can hang.
}
