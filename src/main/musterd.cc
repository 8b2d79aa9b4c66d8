// musterd controller | agent | stop-jobs | personal: the daemons of a cluster.
#include <fmt/core.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/shutdown.h"
#include "command/options.h"
#include "main/controller_role.h"
#include "main/daemon.h"
#include "main/personal_role.h"
#include "os/files.h"
#include "os/log.h"
#include "os/self.h"

namespace muster::main_program {
namespace {

int run_agent(const config::Location& location, const std::string& name,
              const agent::Agent::Options& options) {
  const auto host = config::load_host_config(location, name);
  if (!host) return command::complain(host.error(), 1);
  // With its key, a host may have been added since its file was copied.
  if (host->is_unlisted && !os::exists(host->own.key_file(host->name))) {
    return command::complain(
        {fmt::format("{} is not among the nodes or the login_hosts", host->name),
         location.config_file, "add it there, or say which node this is with --name"},
        1);
  }
  if (host->fault)
    os::log("muster.toml is refused, and the last good settings stay: " + host->fault->text());
  Daemon daemon;
  const auto started = agent::Agent::start(daemon.loop, daemon.children, location, *host, options);
  if (!started) return command::complain(started.error(), 1);
  daemon.loop.run();
  return 0;
}

int serve(const Strings& arguments) {
  agent::Agent::Options options;
  std::string name;
  bool shows_version = false;
  const auto operands = command::parse_options(
      {.command = "musterd",
       .usage = "controller | agent [OPTIONS] | stop-jobs",
       .about =
           "Runs a cluster's controller, or a node's agent. MUSTER_CONFIG names the cluster\n"
           "(default: /etc/muster/muster.toml). It stays in the foreground and logs to stderr.\n"
           "Stopping it leaves the jobs running. stop-jobs ends those on this host for a "
           "shutdown,\n"
           "so that they are requeued.",
       .options = {{"name", 0, "NODE", "the agent's node (default: this host's name)",
                    command::set_text(name)},
                   {"cgroup", 0, "PATH",
                    "a delegated cgroup for the jobs (default: the agent's own)",
                    command::set_text(options.cgroup)},
                   {"version", 0, "", "print the version", command::set_flag(shows_version)}},
       .examples =
           "musterd controller\nMUSTER_CONFIG=/srv/muster/muster.toml musterd agent --name n3"},
      arguments);
  if (!operands) return command::complain(operands.error());
  if (shows_version) {
    fmt::print("musterd {}\n", MUSTER_VERSION);
    return 0;
  }
  const std::string role = operands->size() == 1 ? operands->front() : "";
  if (role == "stop-jobs") {
    agent::stop_keepers();
    return 0;
  }
  if (role != "controller" && role != "agent" && role != "personal") {
    const auto meant = closest(role, Strings{"controller", "agent"});
    return command::complain(
        {.cause = "musterd is either a controller or an agent",
         .remedy = meant ? fmt::format("did you mean '{}'?", *meant) : "see musterd --help"});
  }
  const auto location = config::locate(os::own_environment());
  if (!location) return command::complain(location.error(), 1);
  if (location->is_personal() != (role == "personal")) {
    return command::complain(
        {.cause = location->is_personal() ? "no cluster is configured" : "a cluster is configured",
         .remedy = "see muster cluster init --help, and MUSTER_CONFIG"},
        1);
  }
  os::prepare_standard_streams();
  os::raise_open_file_limit();
  if (chdir("/") != 0) return command::complain(system_error("cannot enter /"), 1);
  if (role == "personal") return start_personal(*location);
  return role == "agent" ? run_agent(*location, name, options) : run_controller(*location);
}

}  // namespace
}  // namespace muster::main_program

int main(int argc, char** argv) { return muster::main_program::serve({argv + 1, argv + argc}); }
