#include "shepherd/child_calls.h"

#include <unistd.h>

#include <csignal>

#include "os/process.h"
#include "shepherd/rank_environment.h"

namespace muster::shepherd {

void ChildCalls::start(const wire::MakeCall& call, const wire::Job& job) {
  const wire::EndOfCall end{call.call};
  const auto input = os::make_memory_file(call.input);
  auto errors = os::make_pipe();
  if (!input || !errors || call.arguments.empty()) return on_ended_(end);
  const auto pid =
      os::start({.arguments = call.arguments,
                 .environment = environment_of(job, {}),
                 .directory = job.directory,
                 .fds = {{STDIN_FILENO, input->get()}, {STDERR_FILENO, errors->write.get()}},
                 .grouping = os::Grouping::kOwnGroup,
                 .is_sibling = true});
  if (!pid) return on_ended_(end);

  Running& running = running_[call.call] = {*pid, std::move(errors->read)};
  running.readable = loop_.when_readable(running.errors.get(), [this, end, &running] {
    std::string ignored;
    if (os::read_some(running.errors.get(), ignored) != os::ReadStatus::kEnd) return;
    const auto ended = running_.extract(end.call);
    on_ended_(end);
  });
}

void ChildCalls::hang_up(wire::EndOfCall call) {
  if (const auto found = running_.find(call.call); found != running_.end())
    kill(-found->second.pid, SIGTERM);
}

}  // namespace muster::shepherd
