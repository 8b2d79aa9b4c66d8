#include "os/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>

#include "os/cpus.h"
#include "os/files.h"

namespace muster::os {
namespace {

constexpr std::size_t kPidDigits = 10;

/// All that the child needs, made beforehand: between vfork and exec it may not allocate.
struct Prepared {
  Prepared(const Process& what, const std::string& where)
      : process(what),
        path(where),
        arguments(what.arguments),
        mask(what.cpus),
        memory_nodes(what.memory_nodes) {
    for (const auto& [name, value] : process.environment) {
      variables.push_back(fmt::format("{}={}", name, value));
    }
    if (!process.pid_variable.empty())
      variables.push_back(process.pid_variable + "=" + std::string(kPidDigits, '\0'));
    argv = argv_of(arguments);
    envp = argv_of(variables);
    shell_argv = {shell.data(), path.data()};
    shell_argv.insert(shell_argv.end(), argv.begin() + 1, argv.end());
    fds.assign(process.fds.begin(), process.fds.end());
  }

  const Process& process;
  std::string path;
  std::string shell = "/bin/sh";
  Strings arguments;
  Strings variables;
  std::vector<char*> argv;
  std::vector<char*> shell_argv;
  std::vector<char*> envp;
  std::vector<std::pair<int, int>> fds;
  CpuMask mask;
  CpuMask memory_nodes;
  pid_t parent = getpid();
  volatile int failure = 0;  ///< The child shares our memory, and leaves its errno here.
};

bool arrange_descriptors(Prepared& prepared) {
  // Move the sources clear of the targets first, or one could overwrite another.
  const int above = std::max(3, prepared.fds.empty() ? 0 : prepared.fds.back().first + 1);
  for (auto& [theirs, ours] : prepared.fds) {
    if (ours < above && (ours = fcntl(ours, F_DUPFD_CLOEXEC, above)) < 0) return false;
  }
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (prepared.process.fds.contains(standard)) continue;
    if (dup2(open("/dev/null", O_RDWR | O_CLOEXEC), standard) < 0) return false;
  }
  return std::ranges::all_of(prepared.fds, [](auto fd) { return dup2(fd.second, fd.first) >= 0; });
}

/// Returns only on failure.
void become(Prepared& prepared) {
  const Process& process = prepared.process;
  if (process.grouping == Grouping::kOwnGroup) setpgid(0, 0);
  if (process.grouping == Grouping::kOwnSession) setsid();
  if (process.signal_when_orphaned != 0) {
    prctl(PR_SET_PDEATHSIG, process.signal_when_orphaned);
    if (getppid() != prepared.parent) return;
  }
  if (!arrange_descriptors(prepared)) return;
  if (!process.directory.empty() && chdir(process.directory.c_str()) != 0) return;
  if (!process.cpus.empty() && !prepared.mask.apply()) return;
  if (!process.memory_nodes.empty() &&
      !prepared.memory_nodes.apply_to_memory(process.memory_may_overflow)) {
    return;
  }
  if (!process.pid_variable.empty()) {
    char* end = prepared.variables.back().data() + prepared.variables.back().size();
    std::to_chars(end - kPidDigits, end, getpid());
  }
  if (process.umask) umask(*process.umask);
  adopt_limits(process.limits);

  for (int signal = 1; signal < SIGRTMIN; ++signal) std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  execve(prepared.path.c_str(), prepared.argv.data(), prepared.envp.data());
  // As in a shell, an executable file with no #! line is a shell script.
  if (errno == ENOEXEC) {
    execve(prepared.shell.c_str(), prepared.shell_argv.data(), prepared.envp.data());
  }
}

[[noreturn]] int become_or_fail(void* context) {
  Prepared& prepared = *static_cast<Prepared*>(context);
  become(prepared);
  prepared.failure = errno;
  _exit(127);
}

[[gnu::noinline]] pid_t vfork_and_become(Prepared& prepared) {
  const pid_t pid = vfork();
  if (pid == 0) become_or_fail(&prepared);
  return pid;
}

pid_t clone_sibling(Prepared& prepared) {
  std::vector<std::max_align_t> stack(8 * kKiB);
  return clone(become_or_fail, stack.data() + stack.size(),
               CLONE_VM | CLONE_VFORK | CLONE_PARENT | SIGCHLD, &prepared);
}

}  // namespace

Result<pid_t> start(const Process& process) {
  const std::string& name = process.arguments.at(0);
  const std::string action = "cannot start " + name;
  std::optional<std::string> path = process.path.empty() ? name : process.path;
  if (!contains(*path, "/")) path = find_program(*path, search_path_of(process.environment));
  if (!path) return fail({.cause = action + ": it is not on the PATH"});

  Prepared prepared(process, *path);
  const pid_t pid = process.is_sibling ? clone_sibling(prepared) : vfork_and_become(prepared);
  if (pid < 0) return fail(system_error(action));
  if (prepared.failure != 0) {
    waitpid(pid, nullptr, 0);
    errno = prepared.failure;
    return fail(system_error(action));
  }
  return pid;
}

bool has_ended(pid_t child) {
  siginfo_t ended{};
  return waitid(P_PID, static_cast<id_t>(child), &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         ended.si_pid != 0;
}

std::vector<char*> argv_of(Strings& words) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  return argv;
}

ExitStatus exit_status_of(int wait_status) {
  if (WIFSIGNALED(wait_status)) return {.signal = WTERMSIG(wait_status)};
  return {.code = WEXITSTATUS(wait_status)};
}

}  // namespace muster::os
