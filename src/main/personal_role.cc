#include "main/personal_role.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/agent.h"
#include "command/options.h"
#include "controller/daemon/controller.h"
#include "main/daemon.h"
#include "main/user_scope.h"
#include "os/files.h"
#include "os/local_socket.h"
#include "os/self.h"

namespace muster::main_program {
namespace {

using controller::Controller;

constexpr Duration kUsualIdleExit = 10min;
constexpr off_t kLongestPersonalLog = 1 * kMiB;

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
      daemon.loop, daemon.children, location, config::host_config((*head)->config(), location.host),
      {.cgroup = own_user_scope(), .connect_here = [&] { return (*head)->connect_own_agent(); }});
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

}  // namespace

int start_personal(const config::Location& location) {
  closefrom(STDERR_FILENO + 1);
  return start_in_user_scope({os::installed_file("musterd"), "personal"})
             ? 0
             : detach_personal(location);
}

}  // namespace muster::main_program
