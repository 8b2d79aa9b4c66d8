#include "shepherd/tasks/task_pipes.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "os/files.h"

namespace muster::shepherd {
namespace {

/// Enough for the largest pipe. Whatever is written faster than this is read by `watch`.
constexpr int kMaxReadsInDrain = 17;
constexpr std::size_t kTailBytes = 8 * kKiB;

}  // namespace

bool TaskPipes::Stream::read() {
  if (!pipe) return false;
  const os::ReadStatus status = os::read_some(pipe.get(), bytes);
  if (status == os::ReadStatus::kEnd) {
    readable.cancel();
    pipe.close();
  }
  return status == os::ReadStatus::kData;
}

Result<std::array<os::Fd, 2>> TaskPipes::open(std::map<int, int>& fds) {
  std::array<os::Fd, 2> theirs;
  for (std::size_t i = 0; i < streams_.size(); ++i) {
    auto pipe = os::make_pipe();
    if (!pipe) return fail(pipe.error());
    fcntl(pipe->read.get(), F_SETFL, O_NONBLOCK);
    fds[i == 0 ? STDOUT_FILENO : STDERR_FILENO] = pipe->write.get();
    streams_.at(i).pipe = std::move(pipe->read);
    theirs.at(i) = std::move(pipe->write);
  }
  return theirs;
}

bool TaskPipes::are_held_by(pid_t pid) const {
  const auto pipe_of = [](pid_t holder, int fd) {
    return os::read_link(fmt::format("/proc/{}/fd/{}", holder, fd));
  };
  return std::ranges::any_of(streams_, [&](const Stream& stream) {
    const std::string ours = pipe_of(getpid(), stream.pipe.get());
    return stream.pipe &&
           (ours == pipe_of(pid, STDOUT_FILENO) || ours == pipe_of(pid, STDERR_FILENO));
  });
}

void TaskPipes::watch(os::EventLoop& loop, const std::function<void()>& on_read) {
  for (Stream& stream : streams_) {
    if (!stream.pipe || stream.readable) continue;
    stream.readable = loop.when_readable(stream.pipe.get(), [&stream, on_read] {
      stream.read();
      on_read();
    });
  }
}

void TaskPipes::stop_watching() {
  for (Stream& stream : streams_) stream.readable.cancel();
}

void TaskPipes::drain() {
  for (Stream& stream : streams_) {
    for (int reads = 0; reads < kMaxReadsInDrain && stream.read();) ++reads;
  }
}

void TaskPipes::add_remark(std::string_view line) {
  streams_[1].bytes += fmt::format("muster: {}\n", line);
}

std::vector<verdict::Tail> TaskPipes::tails() const {
  return {{"stderr", streams_[1].tail}, {"stdout", streams_[0].tail}};
}

wire::TaskOutput TaskPipes::take(TaskId task) {
  for (Stream& stream : streams_) append_to_tail(stream.tail, stream.bytes, kTailBytes);
  return {task, std::exchange(streams_[0].bytes, {}), std::exchange(streams_[1].bytes, {})};
}

}  // namespace muster::shepherd
