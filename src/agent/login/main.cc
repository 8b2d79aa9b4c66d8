// muster-login account|session USER [allow=GROUP,...] [config=FILE] [node=NAME]: decides a login
// for pam_muster.so, which is its parent. It answers with lines that pam_muster.cc describes.
#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "agent/assign.h"
#include "agent/keeper/private_tmp.h"
#include "agent/keeper/variables.h"
#include "agent/login/admission.h"
#include "client/client.h"
#include "config/host_config.h"
#include "os/files.h"
#include "os/self.h"
#include "os/users.h"
#include "protocol/keeper_link.h"

namespace muster::agent {
namespace {

struct Login {
  bool opens_session = false;
  std::string user;
  Environment settings{{"MUSTER_PATIENCE", "3s"}};
  std::string node;
  std::string allowed_groups;
};

void answer(std::string_view word, std::string_view text = "") {
  fmt::print("{} {}\n", word, printable(text));
}

std::optional<pid_t> keeper_if_running(const Assignment& attempt) {
  const auto running =
      protocol::KeeperLink::on_this_node(attempt.token).and_then([](const auto& link) {
        return link->template call<protocol::Running>(protocol::AskRunning{}, 5s);
      });
  return running ? std::optional(running->keeper) : std::nullopt;
}

bool is_running_here(const AttemptFile& file) {
  return !file.outcome && keeper_if_running(file.assignment);
}

/// The files are read, and not the agent asked, so that a job's owner gets in while it is down.
std::vector<AttemptFile> attempt_files_in(const std::string& folder) {
  std::vector<AttemptFile> files;
  for (const std::string& name : os::list_directory(folder)) {
    if (!name.ends_with(".run")) continue;
    if (auto file = read_attempt_file(fmt::format("{}/{}", folder, name)))
      files.push_back(std::move(*file));
  }
  return files;
}

/// Moves the login into the job's cgroup. It enters the job's namespaces by following us there.
Result<void> join_job(const Assignment& attempt, pid_t keeper) {
  const pid_t login = getppid();
  auto joined = attempt.cgroup.enter(login).and_then([&] { return enter_private_tmp(attempt); });
  if (!joined) return joined;
  // The keeper may have looked for the last time just before the login arrived.
  if (!keeper_if_running(attempt)) return fail({.cause = "your job has just ended"});
  static_cast<void>(os::write_file(fmt::format("/proc/{}/oom_score_adj", login),
                                   std::to_string(oom_score_adjustment(attempt))));
  const auto ipc = os::open_file(fmt::format("/proc/{}/ns/ipc", keeper), O_RDONLY);
  if (ipc && setns(ipc->get(), CLONE_NEWIPC) == 0) answer("enter", "ipc");
  if (attempt.start.settings.has_private_tmp) answer("enter", "mnt");
  Environment variables = variables_of(attempt);
  variables.erase("MUSTER_JOB_END_TIME");  // It is right only as the job starts.
  for (const auto& [name, value] : variables) answer("set", fmt::format("{}={}", name, value));
  return {};
}

/// The controller is asked as the user, whose groups it then knows.
Result<bool> is_booked_for(const os::User& user, const std::string& node, const Login& login) {
  return os::become_user(user)
      .and_then([&] { return client::Client::open(login.settings); })
      .and_then(
          [](client::Client client) { return client.call(protocol::ListBookings{os::now()}); })
      .map([&](const auto& list) { return has_booking(UserId{user.uid}, node, list, os::now()); });
}

Result<void> admit(const Login& login) {
  const auto user = os::find_user(login.user);
  if (!user) return fail({.cause = "there is no such user"});
  for (const std::string& group : login.allowed_groups.empty() ? Strings{} : os::groups_of(*user)) {
    if (std::ranges::count(split(login.allowed_groups, ','), group) != 0) return {};
  }
  const auto location = config::locate(login.settings);
  if (!location) return fail(location.error());
  if (location->is_personal()) return {};
  const auto host = config::load_host_config(*location, login.node);
  if (!host) return fail(host.error());
  const std::string& node = host->name;
  std::vector<AttemptFile> files = attempt_files_in(host->own.attempts_folder(node));
  // A host that has not yet heard from the controller may be a node. So is one that runs a job,
  // though its file is stale and the controller's settings have not reached its disk.
  if (host->settings && !host->settings->is_node && std::ranges::none_of(files, is_running_here))
    return {};

  for (const Assignment& attempt : attempts_of(UserId{user->uid}, std::move(files))) {
    if (const auto keeper = keeper_if_running(attempt))
      return login.opens_session ? join_job(attempt, *keeper) : Result<void>();
  }

  const auto is_booked = is_booked_for(*user, node, login);
  if (is_booked.value_or(false)) return {};
  return fail(
      {.cause = is_booked
                    ? fmt::format("you have no job or booking on {}", node)
                    : fmt::format("you have no job on {}, and its bookings cannot be read", node),
       .remedy = fmt::format("for a shell there: muster shell --on {}", node)});
}

}  // namespace
}  // namespace muster::agent

int main(int argc, char** argv) {
  using namespace muster;
  if (argc < 3) {
    fmt::print(stderr, "muster-login: this program is started by pam_muster.so, and not by hand\n");
    return 2;
  }
  agent::Login login{argv[1] == std::string_view("session"), argv[2]};
  for (const std::string_view option : std::span(argv + 3, argv + argc)) {
    const auto [name, value] = cut(option, '=');
    if (name == "config") login.settings["MUSTER_CONFIG"] = value;
    if (name == "node") login.node = value;
    if (name == "allow") login.allowed_groups = value;
  }
  const auto admitted = agent::admit(login);
  admitted ? agent::answer("admit") : agent::answer("refuse", "muster: " + admitted.error().text());
  std::fflush(stdout);
  // Our namespaces must last until the module has entered them, and hung up.
  for (std::string ignored; os::read_some(STDIN_FILENO, ignored) == os::ReadStatus::kData;) {
  }
  return 0;
}
