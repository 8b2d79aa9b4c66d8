#include "os/command.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

namespace muster::os {

Result<CommandResult> run_command(Process process, Duration limit) {
  using Clock = std::chrono::steady_clock;
  constexpr std::size_t kMaxKept = 16 * kMiB;

  auto output = make_pipe();
  auto errors = make_pipe();
  if (!output || !errors) return fail(output ? errors.error() : output.error());
  process.fds[STDOUT_FILENO] = output->write.get();
  process.fds[STDERR_FILENO] = errors->write.get();
  const auto pid = start(process);
  if (!pid) return fail(pid.error());
  output->write.close();
  errors->write.close();

  CommandResult result;
  Clock::duration pause = std::chrono::microseconds(10);
  std::array<pollfd, 2> streams{{{output->read.get(), POLLIN}, {errors->read.get(), POLLIN}}};
  for (const auto deadline = Clock::now() + limit; Clock::now() < deadline;) {
    const bool closed = streams[0].fd < 0 && streams[1].fd < 0;
    if (int status = 0; closed && waitpid(*pid, &status, WNOHANG) != 0) {
      result.status = exit_status_of(status);
      return result;
    }
    const Duration left = std::chrono::ceil<Duration>(deadline - Clock::now());
    if (closed) {
      // The exit usually follows the closing of the streams by microseconds.
      std::this_thread::sleep_for(pause = std::min<Clock::duration>(2 * pause, 10ms));
      continue;
    }
    poll(streams.data(), streams.size(), static_cast<int>(std::max(left, 0ms).count()));
    for (pollfd& stream : streams) {
      std::string& kept = &stream == streams.data() ? result.output : result.errors;
      if (stream.revents != 0 && read_some(stream.fd, kept) == ReadStatus::kEnd) stream.fd = -1;
      if (kept.size() > kMaxKept) kept.resize(kMaxKept);
    }
  }
  kill(*pid, SIGKILL);  // Not waited for: it may be stuck in the kernel.
  return fail({.cause = fmt::format("{} did not finish in {}", process.arguments[0],
                                    format_duration(limit))});
}

}  // namespace muster::os
