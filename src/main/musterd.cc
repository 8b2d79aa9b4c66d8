// musterd controller | agent | personal: the daemons of a cluster.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "agent/agent.h"
#include "command/options.h"
#include "controller/daemon/controller.h"
#include "main/controller_role.h"
#include "main/daemon.h"
#include "os/files.h"
#include "os/local_socket.h"
#include "os/log.h"
#include "os/self.h"

namespace muster::main_program {
namespace {

using controller::Controller;

constexpr Duration kUsualIdleExit = 10min;
constexpr off_t kLongestPersonalLog = 1 * kMiB;

int run_agent(const config::Location& location, const agent::Agent::Options& options) {
  Daemon daemon;
  const auto started = config::load_config(location).and_then([&](const config::Config& config) {
    return agent::Agent::start(daemon.loop, daemon.children, location, config, options);
  });
  if (!started) return command::complain(started.error(), 1);
  daemon.loop.run();
  return 0;
}

/// A controller and an agent in one process. Calls `on_ready` once clients can connect.
int run_personal(const config::Location& location, const std::function<void()>& on_ready) {
  // A home on NFS may have no locks, so the kernel is asked as well whether we are alone.
  const std::string claim =
      fmt::format("muster-personal-{}-{:x}", geteuid(), std::hash<std::string>()(location.folder));
  const auto claimed = os::listen_locally(claim);
  if (const auto other = claimed ? Result<os::Fd>() : os::connect_locally(claim);
      other && os::own_peer(other->get())) {
    on_ready();
    return 0;
  }

  Daemon daemon;
  const auto head = Controller::start(daemon.loop, daemon.children, location);
  if (!head) return command::complain(head.error(), 1);
  const auto node = agent::Agent::start(
      daemon.loop, daemon.children, location, (*head)->config(),
      {.name = location.host, .connect_here = [&] { return (*head)->connect_own_agent(); }});
  if (!node) return command::complain(node.error(), 1);

  const Duration idle_exit =
      parse_duration(value_of(os::own_environment(), "MUSTER_IDLE_EXIT")).value_or(kUsualIdleExit);
  int exit_code = 0;
  os::Subscription watch;
  watch = daemon.loop.every(2ms, [&] {
    if (!(*head)->has_agent()) return;
    if (const auto opened = (*head)->listen(); !opened) {
      exit_code = command::complain(opened.error(), 1);
      return daemon.loop.stop();
    }
    on_ready();
    watch = daemon.loop.every(1s, [&] {
      // With its folder removed, nobody could reach it again.
      if ((*head)->idle_for() >= idle_exit || !os::exists(location.controller_socket()))
        daemon.loop.stop();
    });
  });
  daemon.loop.run();
  return (*head)->failure() ? command::complain(*(*head)->failure(), 1) : exit_code;
}

/// Returns, in the caller's process, once the daemon is ready or has said on stderr why it is not.
int detach_personal(const config::Location& location) {
  closefrom(STDERR_FILENO + 1);
  auto ready = os::make_pipe();
  const pid_t pid = ready ? fork() : -1;
  if (pid < 0) return command::complain(system_error("cannot fork"), 1);
  if (pid > 0) {
    ready->write.close();
    std::string word;
    return os::read_some(ready->read.get(), word) == os::ReadStatus::kData ? 0 : 1;
  }
  setsid();
  return run_personal(location, [&] {
    const std::string path = fmt::format("{}/{}/log", location.folder, location.host);
    struct stat status {};
    const bool is_long = stat(path.c_str(), &status) == 0 && status.st_size > kLongestPersonalLog;
    auto file = os::open_file(path, O_WRONLY | O_CREAT | O_APPEND | (is_long ? O_TRUNC : 0), 0600);
    if (!file) file = os::open_file("/dev/null", O_WRONLY);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(file ? file->get() : -1, stream);
    static_cast<void>(os::write_all(ready->write.get(), "!"));
    ready->write.close();
  });
}

int serve(const Strings& arguments) {
  agent::Agent::Options options;
  bool shows_version = false;
  const auto operands = command::parse_options(
      {.command = "musterd",
       .usage = "controller | agent [OPTIONS]",
       .about =
           "Runs a cluster's controller, or a node's agent. MUSTER_CONFIG names the cluster\n"
           "(default: /etc/muster/muster.toml). It stays in the foreground and logs to stderr.\n"
           "Stopping it leaves the jobs running.",
       .options = {{"name", 0, "NODE", "the agent's node (default: this host's name)",
                    command::set_text(options.name)},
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
  if (role == "personal") return detach_personal(*location);
  return role == "agent" ? run_agent(*location, options) : run_controller(*location);
}

}  // namespace
}  // namespace muster::main_program

int main(int argc, char** argv) { return muster::main_program::serve({argv + 1, argv + argc}); }
