#include "controller/daemon/filter_runner.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "os/self.h"

namespace muster::controller {

FilterRunner::~FilterRunner() {
  for (const auto& [id, run] : runs_) stop(run);
}

FilterRunner::Ticket FilterRunner::add(UserId user, Request request) {
  Ticket ticket = std::make_shared<Request>(std::move(request));
  waiting_[user].push_back(ticket);
  start_waiting();
  return ticket;
}

void FilterRunner::start_waiting() {
  constexpr std::size_t kMostAtOnce = 8;
  while (runs_.size() < kMostAtOnce && !waiting_.empty()) {
    auto turn = waiting_.upper_bound(last_user_);
    if (turn == waiting_.end()) turn = waiting_.begin();
    last_user_ = turn->first;
    const Ticket request = turn->second.front().lock();
    turn->second.pop_front();
    if (turn->second.empty()) waiting_.erase(turn);
    if (!request) continue;

    const std::uint64_t id = ++last_id_;
    Run& run = runs_[id];
    run.request = request;
    const auto pid = start(id, *request);
    if (pid) run.pid = *pid;
    const Error error =
        pid ? Error{.cause = "it gave no answer in " + format_duration(request->limit)}
            : pid.error();
    run.deadline =
        loop_.after(pid ? request->limit : 0ms, [this, id, error] { finish(id, fail(error)); });
  }
}

/// Files take the place of pipes, so that neither side ever waits for the other.
Result<pid_t> FilterRunner::start(std::uint64_t id, const Request& request) {
  Run& run = runs_.at(id);
  for (os::Fd* file : {&run.output, &run.errors}) {
    auto made = os::make_memory_file("");
    if (!made) return fail(made.error());
    *file = std::move(*made);
  }
  return os::make_memory_file(request.input).and_then([&](const os::Fd& input) {
    return children_.start({.arguments = request.command,
                            .environment = os::own_environment(),
                            .directory = "/",
                            .fds = {{STDIN_FILENO, input.get()},
                                    {STDOUT_FILENO, run.output.get()},
                                    {STDERR_FILENO, run.errors.get()}},
                            .grouping = os::Grouping::kOwnSession},
                           [this, id](ExitStatus status) { on_exit(id, status); });
  });
}

void FilterRunner::on_exit(std::uint64_t id, ExitStatus status) {
  constexpr std::size_t kMostErrorBytes = 300;
  Run& run = runs_.at(id);
  run.pid.reset();
  if (status.ok()) return finish(id, os::read_back(run.output));
  // A traceback ends with its cause.
  std::string said(trim(os::read_back(run.errors)));
  said.erase(0, said.size() - std::min(said.size(), kMostErrorBytes));
  finish(id,
         fail({.cause = fmt::format("it {}{}{}", status.text(), said.empty() ? "" : ": ", said)}));
}

void FilterRunner::finish(std::uint64_t id, const Result<std::string>& printed) {
  const auto entry = runs_.extract(id);
  stop(entry.mapped());
  if (const Ticket request = entry.mapped().request.lock()) request->on_done(printed);
  start_waiting();
}

/// It is not waited for, since one that hangs on a file system may never die.
void FilterRunner::stop(const Run& run) {
  if (!run.pid) return;
  kill(-*run.pid, SIGKILL);
  children_.forget(*run.pid);
}

}  // namespace muster::controller
