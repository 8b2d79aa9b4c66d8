#include "os/children.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <utility>

namespace muster::os {

struct Children::Capture {
  Fd pipe;
  std::string output;
  OnOutput on_output;
  Subscription readable;
  Subscription deadline;
};

Children::Children(EventLoop& loop)
    : loop_(loop), child_signal_(loop, {SIGCHLD}, [this](int) { any_left(); }) {}

Children::~Children() = default;

Result<pid_t> Children::start(const Process& process, OnExit on_exit) {
  auto pid = os::start(process);
  if (pid) watchers_[*pid] = std::move(on_exit);
  return pid;
}

void Children::forget(pid_t pid) { watchers_.erase(pid); }

bool Children::any_left() {
  while (true) {
    int status = 0;
    const pid_t pid = wait4(-1, &status, WNOHANG, &last_usage_);
    if (pid <= 0) return pid == 0;
    if (auto watcher = watchers_.extract(pid)) watcher.mapped()(exit_status_of(status));
  }
}

void Children::capture(Process process, Duration limit, OnOutput on_output, Overdue overdue) {
  auto pipe = make_pipe();
  if (!pipe) return collect(fail(pipe.error()), {}, limit, std::move(on_output));
  process.fds[STDOUT_FILENO] = pipe->write.get();
  collect(os::start(process), std::move(pipe->read), limit, std::move(on_output), overdue);
}

void Children::capture_forked(const std::function<std::string()>& work, Duration limit,
                              OnOutput on_output) {
  auto pipe = make_pipe();
  const pid_t pid = pipe ? fork() : -1;
  if (pid < 0) return collect(fail(system_error("cannot fork")), {}, limit, std::move(on_output));
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // If it hangs, it must not keep our connections open after we have closed them.
    dup2(pipe->write.get(), STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    _exit(write_all(STDOUT_FILENO, work()) ? 0 : 1);
  }
  collect(pid, std::move(pipe->read), limit, std::move(on_output));
}

void Children::collect(Result<pid_t> pid, Fd output, Duration limit, OnOutput on_output,
                       Overdue overdue) {
  auto owned = std::make_unique<Capture>();
  Capture* capture = owned.get();
  captures_[capture] = std::move(owned);
  capture->pipe = std::move(output);
  capture->on_output = std::move(on_output);
  const auto finish = [this, capture](bool complete) {
    const auto finished = captures_.extract(capture);
    if (capture->on_output)
      capture->on_output(complete ? std::optional(std::move(capture->output)) : std::nullopt);
  };
  if (!pid) {
    capture->deadline = loop_.after(0ms, [finish] { finish(false); });
    return;
  }
  watchers_[*pid] = [](ExitStatus) {};
  capture->readable = loop_.when_readable(capture->pipe.get(), [capture, finish] {
    if (read_some(capture->pipe.get(), capture->output) == ReadStatus::kEnd) finish(true);
  });
  capture->deadline = loop_.after(limit, [this, capture, finish, overdue, child = *pid] {
    // Its output is still read, so that no SIGPIPE kills it.
    if (overdue == Overdue::kLeftToEnd) return std::exchange(capture->on_output, {})(std::nullopt);
    if (watchers_.contains(child)) kill(child, SIGKILL);  // Once reaped, its id may be another's.
    finish(false);
  });
}

}  // namespace muster::os
