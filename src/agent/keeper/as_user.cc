#include "agent/keeper/as_user.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "agent/assign.h"
#include "agent/checks/real_system.h"
#include "agent/keeper/job_limits.h"
#include "agent/keeper/private_tmp.h"
#include "agent/keeper/tmpdir.h"
#include "model/container.h"
#include "model/spec_text.h"
#include "os/files.h"
#include "os/process.h"
#include "os/self.h"

namespace muster::agent {
namespace {

using Kind = protocol::Outcome::Kind;

tl::unexpected<Refusal> refuse(Kind kind, const Error& error) {
  return tl::unexpected(Refusal{kind, error.text()});
}

/// Only root applies limits.conf. Any other keeper has had it applied at its user's login.
os::ConfiguredLimits configured_limits(const os::User& user) {
  if (geteuid() != 0) return {};
  std::optional<Strings> groups;  // Most files name none, and looking them up can be slow.
  return os::parse_limits_conf(limits_conf_of(RealSystem()), user, [&](std::string_view group) {
    if (!groups) groups = os::groups_of(user);
    const auto id = parse_integer<gid_t>(group);
    return std::ranges::count(*groups, id ? os::group_name(*id) : group) != 0;
  });
}

/// Call this while we are root. Limits are lowered only later, as they could hinder becoming the
/// user.
void raise_hard_limits(const std::vector<os::ResourceLimit>& own,
                       const std::vector<os::ResourceLimit>& wanted) {
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (wanted[i].hard > own[i].hard)
      os::adopt_limits(std::array{os::ResourceLimit{own[i].resource, own[i].soft, wanted[i].hard}});
  }
}

/// For "#!/bin/bash -l" and its kin, gives the shell and its options.
std::optional<Strings> login_shell_in(std::string_view line) {
  const auto parts = words(line);
  const auto shell = std::ranges::find_if(parts, [](std::string_view word) {
    return std::ranges::count(words("sh bash dash ksh zsh"), base_name(word)) != 0;
  });
  const auto logs_in = [](std::string_view option) {
    return option == "--login" ||
           (option.starts_with('-') && !option.starts_with("--") && contains(option, "l"));
  };
  return std::any_of(shell, parts.end(), logs_in) ? std::optional(Strings(shell, parts.end()))
                                                  : std::nullopt;
}

Strings output_paths_as(const protocol::StartAttempt& start, JobId id, const model::JobName& name,
                        const os::User& user) {
  return model::output_files(start.spec,
                             {id, name, start.spec.name, user.name, start.allocation.front().node});
}

void arrange_descriptors(const std::map<int, int>& fds) {
  constexpr int kClear = 10;  // Above every target.
  std::map<int, int> moved;
  for (const auto& [theirs, ours] : fds) moved[theirs] = fcntl(ours, F_DUPFD, kClear);
  const int null = fcntl(open("/dev/null", O_RDWR), F_DUPFD, kClear);
  for (int fd = 0; fd < kClear; ++fd) {
    if (moved.contains(fd) || fd <= STDERR_FILENO) {
      dup3(moved.contains(fd) ? moved[fd] : null, fd, fd > STDERR_FILENO ? O_CLOEXEC : 0);
    } else {
      close(fd);
    }
  }
  closefrom(kClear);
}

bool runs_in_image(const model::Payload& payload) {
  return !model::image_in(payload.environment).empty() && !payload.script.empty() &&
         model::launcher_in(payload.script).empty();
}

}  // namespace

Result<pid_t> fork_child(const std::map<int, int>& fds, const std::function<int()>& body) {
  const pid_t pid = fork();
  if (pid < 0) return fail(system_error("cannot fork"));
  if (pid > 0) return pid;
  setsid();
  arrange_descriptors(fds);
  for (int signal = 1; signal < SIGRTMIN; ++signal) std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  _exit(body());
}

Permitted<os::User> enter_attempt(const Assignment& assignment, const model::Payload& payload) {
  const pid_t keeper = getppid();
  const uid_t uid = number(assignment.start.user);
  auto user = os::find_user(uid);
  if (!user && uid != geteuid())
    return refuse(Kind::kUserUnknown, {.cause = fmt::format("the user {} is unknown", uid)});
  if (!user) user = os::User{.uid = uid, .name = std::to_string(uid)};

  if (auto entered =
          assignment.cgroup.enter().and_then([&] { return enter_private_tmp(assignment); });
      !entered)
    return refuse(Kind::kNodeBroken, entered.error());
  if (assignment.hardware.has_real_cpus) os::CpuMask(assignment.share.cpus).apply();
  static_cast<void>(
      os::write_file("/proc/self/oom_score_adj", std::to_string(oom_score_adjustment(assignment))));
  const std::vector<os::ResourceLimit> own_limits = os::own_limits();
  const auto limits = job_limits(own_limits, configured_limits(*user), payload.limits,
                                 assignment.start.spec.core_dumps);
  raise_hard_limits(own_limits, limits);

  if (uid == 0 && payload.group) user->gid = *payload.group;
  if (uid != geteuid() || (uid == 0 && user->gid != getegid())) {
    if (auto became = os::become_user(*user, payload.group); !became)
      return refuse(Kind::kUserUnknown, became.error());
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // After the change of user, which would clear it.
  if (getppid() != keeper) raise(SIGKILL);
  os::adopt_limits(limits);
  umask(077);
  if (auto made = make_tmpdir(assignment); !made) return refuse(Kind::kNodeUnsuited, made.error());
  umask(payload.umask & 0777);
  const std::string& folder = assignment.start.spec.workdir;
  if (chdir(folder.c_str()) != 0)
    return refuse(Kind::kNodeUnsuited, system_error("cannot enter " + folder));
  return *user;
}

Strings output_paths(const Assignment& assignment, const os::User& user) {
  return output_paths_as(assignment.start, assignment.start.id.job, assignment.start.name, user);
}

Strings shared_output_paths(const Assignment& assignment, const os::User& user) {
  const protocol::StartAttempt& start = assignment.start;
  if (!start.name.index) return {};
  return output_paths_as(start, next(start.id.job), {start.name.id, *start.name.index + 1}, user);
}

Permitted<OutputStarts> open_output(const Assignment& assignment, const os::User& user) {
  const protocol::StartAttempt& start = assignment.start;
  const Strings shared = shared_output_paths(assignment, user);
  const mode_t mask = os::own_umask();
  int first_target = STDOUT_FILENO;
  OutputStarts starts;
  for (const std::string& path : output_paths(assignment, user)) {
    // No element of an array may empty a file that the others write to.
    const bool is_shared = std::ranges::count(shared, path) != 0;
    const bool appends = start.spec.append || start.restarts != 0 || is_shared;
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | (appends ? 0 : O_TRUNC);
    auto file = os::open_file(path, flags);
    if (!file && os::make_directories(std::string(folder_of(path)), 0777 & ~mask)) {
      file = os::open_file(path, flags);
    }
    if (!file) return refuse(Kind::kNodeUnsuited, file.error());
    const off_t size = appends ? std::max<off_t>(lseek(file->get(), 0, SEEK_END), 0) : 0;
    starts.push_back(is_shared ? std::nullopt : std::optional(static_cast<std::uint64_t>(size)));
    for (int target = first_target++; target <= STDERR_FILENO; ++target) dup2(file->get(), target);
  }
  if (start.spec.stdin_path.empty() || start.spec.stdin_path == "none") return starts;
  const auto input = os::open_file(model::expand_output(start.spec.stdin_path, start.spec.workdir,
                                                        {start.id.job, start.name, start.spec.name,
                                                         user.name, start.allocation.front().node}),
                                   O_RDONLY | O_NOCTTY);
  if (!input) return refuse(Kind::kNodeUnsuited, input.error());
  dup2(input->get(), STDIN_FILENO);
  return starts;
}

Permitted<void> check_container(const model::Payload& payload) {
  const std::string image(model::image_in(payload.environment));
  if (image.empty()) return {};
  auto found = model::check_image(image);
  // A login, or a script that runs on the host, may yet load the module that has Apptainer.
  if (found && runs_in_image(payload) && !payload.logs_in)
    found = model::find_container_runtime(payload.environment).map([](const std::string&) {});
  if (!found) return refuse(Kind::kNodeUnsuited, found.error());
  return {};
}

Strings script_command(const model::Payload& payload, const std::string& path) {
  const std::string_view line =
      payload.script.starts_with("#!") ? trim(cut(payload.script, '\n').first.substr(2)) : "";
  // As the kernel has it, all that follows the interpreter is one argument.
  const std::string_view interpreter = line.substr(0, line.find_first_of(" \t"));
  const std::string_view option = trim(line.substr(interpreter.size()));
  Strings command{std::string(interpreter)};
  if (interpreter.empty())
    command = {os::is_executable_file("/bin/bash") ? "/bin/bash" : "/bin/sh"};
  if (!option.empty()) command.emplace_back(option);
  if (const auto shell = login_shell_in(line)) {
    // The profile may replace the PATH. Sourcing the script keeps the functions that it defines.
    command = *shell;
    command.insert(command.end(), {"-c", fmt::format(R"(PATH={0}:$PATH:{0}/..; . "$0")",
                                                     shell_quote(os::installed_file("shims")))});
  }
  command.push_back(path);
  command.insert(command.end(), payload.arguments.begin(), payload.arguments.end());
  if (runs_in_image(payload)) {
    std::string mounts(value_of(payload.environment, model::kContainerMounts));
    mounts += fmt::format("{0}{1}:{1}", mounts.empty() ? "" : ",", path);
    command.insert(command.begin(),
                   {"/usr/bin/env", fmt::format("{}={}", model::kContainerMounts, mounts),
                    os::installed_file("muster-shepherd"), model::kContainerFlag});
  }
  if (payload.logs_in) {
    // The profile may replace the PATH, and with it our stand-ins.
    command.insert(command.begin(),
                   {os::is_executable_file("/bin/bash") ? "/bin/bash" : "/bin/sh", "-lc",
                    R"(PATH=$0:$PATH:$0/..; exec "$@")", os::installed_file("shims")});
  }
  return command;
}

int execute(const Strings& arguments, Environment environment, const os::User& user) {
  environment.insert({{"USER", user.name}, {"LOGNAME", user.name}, {"HOME", user.home}});
  if (environment.contains("SLURM_PROCID"))
    environment["SLURM_TASK_PID"] = std::to_string(getpid());
  Strings line = arguments;
  Strings variables;
  for (const auto& [name, value] : environment)
    variables.push_back(fmt::format("{}={}", name, value));
  const std::vector<char*> argv = os::argv_of(line);
  const std::vector<char*> envp = os::argv_of(variables);

  const std::string& name = arguments.front();
  const auto path =
      contains(name, "/") ? name : os::find_program(name, search_path_of(environment));
  errno = ENOENT;
  if (path) execve(path->c_str(), argv.data(), envp.data());
  const bool is_missing = errno == ENOENT;
  const Error error =
      is_missing ? Error{.cause = name + ": command not found"} : system_error(name);
  static_cast<void>(os::write_all(STDERR_FILENO, fmt::format("muster-keeper: {}\n", error.text())));
  return is_missing ? 127 : 126;
}

}  // namespace muster::agent
