#include "shepherd/rank_output.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace muster::shepherd {
namespace {

/// How long a progress bar or a prompt waits for its newline.
constexpr Duration kPause = 100ms;
constexpr int kUsualPipeBytes = 64 * kKiB;
constexpr int kWidePipeBytes = 256 * kKiB;

/// A rank that fills its stdout gets a wider pipe, which is then emptied in one turn.
os::ReadStatus read_batch(int pipe, wire::Channel channel, std::int64_t most, std::string& bytes) {
  int waiting = 0;
  if (channel == wire::Channel::kStderr || ioctl(pipe, FIONREAD, &waiting) != 0 ||
      waiting < kUsualPipeBytes) {
    return os::read_some(pipe, bytes);
  }
  fcntl(pipe, F_SETPIPE_SZ, kWidePipeBytes);
  const std::size_t held = bytes.size();
  bytes.resize(held +
               static_cast<std::size_t>(std::clamp<std::int64_t>(most, kUsualPipeBytes, waiting)));
  const ssize_t count = ::read(pipe, bytes.data() + held, bytes.size() - held);
  bytes.resize(held + static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  return count > 0 ? os::ReadStatus::kData : os::ReadStatus::kWouldBlock;
}

}  // namespace

RankOutput::RankOutput(const Context& context)
    : context_(context), credit_(context.job.output_window) {}

Result<os::Fd> RankOutput::open(ProcessId process, wire::Channel channel) {
  auto pipe = os::make_pipe();
  if (!pipe) return fail(pipe.error());
  sources_[{process, channel}].pipe = std::move(pipe->read);
  listen({process, channel});
  return std::move(pipe->write);
}

void RankOutput::listen(Key key) {
  Source& source = sources_.at(key);
  source.readable = context_.loop.when_readable(source.pipe.get(), [this, key, &source] {
    if (!is_held_up()) return static_cast<void>(read(key));
    source.readable.cancel();
    source.pause.cancel();  // We stopped reading, so the rest of the line may be in the pipe.
    awaiting_credit_.push_back(key);
  });
}

void RankOutput::on(wire::Credit credit) {
  credit_ += credit.bytes;
  // The longest waiting goes first, so that one talkative rank cannot starve the others.
  for (const Key& key : std::exchange(awaiting_credit_, {})) {
    if (!sources_.contains(key)) continue;
    if (is_held_up()) {
      awaiting_credit_.push_back(key);
    } else {
      listen(key);
      read(key);
    }
  }
}

os::ReadStatus RankOutput::read(Key key) {
  Source& source = sources_.at(key);
  // Keeping strictly to the credit would cut the output into ever smaller batches.
  const std::int64_t most = std::max<std::int64_t>(credit_, context_.job.output_window / 2);
  const os::ReadStatus status =
      read_batch(source.pipe.get(), key.second, most, source.lines.inbox());
  if (status == os::ReadStatus::kEnd || (status == os::ReadStatus::kWouldBlock && closing_)) {
    send(key, source.lines.flush());
    sources_.erase(key);
    return os::ReadStatus::kEnd;
  }

  std::string lines = source.lines.take_lines();
  if (!lines.empty()) source.pause.cancel();
  send(key, std::move(lines));
  const bool may_be_prompt =
      context_.job.show_prompts && key.first == ProcessId{} && !source.lines.empty();
  if (!source.pause && (may_be_prompt || source.lines.holds_progress_bar())) {
    source.pause =
        context_.loop.after(kPause, [this, key, &source] { send(key, source.lines.flush()); });
  }
  return status;
}

void RankOutput::send(Key key, std::string bytes) {
  if (bytes.empty()) return;
  credit_ -= std::ssize(bytes);
  context_.tell_leader(wire::Output{key.first, key.second, std::move(bytes)});
}

void RankOutput::close_when_empty() {
  closing_ = true;
  std::vector<Key> open;
  for (const auto& [key, source] : sources_) open.push_back(key);
  for (const Key& key : open) {
    while (!is_held_up() && read(key) == os::ReadStatus::kData) {
    }
  }
}

}  // namespace muster::shepherd
