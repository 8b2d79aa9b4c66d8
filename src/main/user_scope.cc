#include "main/user_scope.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <thread>

#include "agent/keeper/as_user.h"
#include "os/command.h"
#include "os/files.h"
#include "os/self.h"
#include "os/signal_watch.h"
#include "os/users.h"

namespace muster::main_program {
namespace {

constexpr std::string_view kScopePrefix = "muster-personal-";

/// Nothing if it fails.
std::optional<std::string> output_of(Strings command) {
  const auto result = os::run_command(
      {.arguments = std::move(command), .environment = os::own_environment()}, 1min);
  if (!result || !result->status.ok()) return std::nullopt;
  return std::string(trim(result->output));
}

/// Our cgroup, in the hierarchy by which systemd follows processes.
std::string own_systemd_group() {
  const std::string groups = os::read_or_empty("/proc/self/cgroup");
  std::string_view found;
  for (const std::string_view line : split(groups, '\n')) {
    const auto [controllers, path] = cut(cut(line, ':').second, ':');
    if (controllers == "name=systemd") return std::string(path);
    if (line.starts_with("0::")) found = path;
  }
  return std::string(found);
}

/// Whether a process that stays in our login session keeps the user's systemd running after logout.
bool can_hold_session(const std::string& group) {
  return base_name(group).starts_with("session-") &&
         output_of({"busctl", "get-property", "org.freedesktop.login1", "/org/freedesktop/login1",
                    "org.freedesktop.login1.Manager", "KillUserProcesses"}) == "b false";
}

/// Leaves a process in the login session for as long as the scope lasts.
void hold_session(const std::string& scope) {
  const auto shown = output_of({"systemctl", "--user", "show", "--property=ControlGroup", scope});
  const std::string_view group = shown ? cut(*shown, '=').second : "";
  if (group.empty()) return;
  static_cast<void>(agent::fork_child({}, [&] {
    prctl(PR_SET_NAME, "muster-session");
    for (const char* top : {"/sys/fs/cgroup", "/sys/fs/cgroup/systemd"}) {
      while (os::exists(fmt::format("{}{}", top, group))) std::this_thread::sleep_for(5s);
    }
    return 0;
  }));
}

/// Without one of these, logind stops the user's systemd soon after their last logout.
void outlast_logout(const std::string& group, const std::string& scope) {
  const std::string user = os::user_name(geteuid());
  if (os::exists("/var/lib/systemd/linger/" + user)) return;
  if (can_hold_session(group)) return hold_session(scope);
  if (output_of({"loginctl", "--no-ask-password", "enable-linger", user})) {
    fmt::print(
        "turned on lingering, so that your jobs outlast a logout; loginctl disable-linger undoes "
        "that\n");
  } else {
    fmt::print(
        "warning: this host stops your jobs when you log out, and they start again at your next "
        "command; ask its administrator for: loginctl enable-linger {}\n",
        user);
  }
}

}  // namespace

std::string own_user_scope() {
  // Under version 1, a user's systemd has no controllers to delegate.
  if (contains(os::read_or_empty("/proc/self/cgroup"), ":memory:")) return "";
  const std::string group = own_systemd_group();
  return base_name(group).starts_with(kScopePrefix) ? group : "";
}

bool start_in_user_scope(const Strings& command) {
  const std::string group = own_systemd_group();
  const std::string slice = fmt::format("/user.slice/user-{}.slice/", geteuid());
  if (!group.starts_with(slice) || contains(group, kScopePrefix)) return false;
  const std::string scope = fmt::format("{}{}.scope", kScopePrefix, os::random_hex(8));
  Strings wrapped{"systemd-run",
                  "--user",
                  "--scope",
                  "--quiet",
                  "--unit=" + scope,
                  "--description=Muster personal cluster",
                  "--property=Delegate=yes",
                  fmt::format("--property=KillSignal={}", os::kShutdownSignal)};
  wrapped.insert(wrapped.end(), command.begin(), command.end());
  if (!output_of(std::move(wrapped))) return false;
  outlast_logout(group, scope);
  return true;
}

}  // namespace muster::main_program
