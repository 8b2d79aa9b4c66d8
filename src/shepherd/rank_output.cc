#include "shepherd/rank_output.h"

namespace muster::shepherd {
namespace {

constexpr std::size_t kLastWordsBytes = 4 * kKiB;

/// How long a progress bar or a prompt waits for its newline.
constexpr Duration kPause = 100ms;

}  // namespace

RankOutput::RankOutput(const Context& context)
    : context_(context), credit_(context.job.output_window) {}

Result<os::Fd> RankOutput::open(ProcessId process, wire::Channel channel) {
  auto pipe = os::make_pipe();
  if (!pipe) return fail(pipe.error());
  sources_[{process, channel}].pipe = std::move(pipe->read);
  last_words_.try_emplace(process);
  listen({process, channel});
  return std::move(pipe->write);
}

void RankOutput::listen(Key key) {
  Source& source = sources_.at(key);
  source.readable = context_.loop.when_readable(source.pipe.get(), [this, key, &source] {
    if (!is_held_up()) return static_cast<void>(read(key));
    source.readable.cancel();
    source.pause.cancel();  // The rest of the line may be in the pipe: the pause is ours.
    awaiting_credit_.push_back(key);
  });
}

void RankOutput::on(wire::Credit credit) {
  credit_ += credit.bytes;
  // Longest waiting first, so that one talkative rank cannot starve the others.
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
  std::string bytes;
  const os::ReadStatus status = os::read_some(source.pipe.get(), bytes);
  if (status == os::ReadStatus::kEnd || (status == os::ReadStatus::kWouldBlock && closing_)) {
    send(key, source.lines.flush());
    sources_.erase(key);
    return os::ReadStatus::kEnd;
  }
  if (const auto words = last_words_.find(key.first);
      key.second == wire::Channel::kStderr && words != last_words_.end()) {
    std::string& kept = words->second;
    kept.append(bytes, bytes.size() - std::min(bytes.size(), kLastWordsBytes));
    kept.erase(0, kept.size() - std::min(kept.size(), kLastWordsBytes));
  }

  std::string lines = source.lines.add(std::move(bytes));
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

std::string RankOutput::take_last_words(ProcessId process) {
  // One read empties a pipe of the usual size. It is taken on credit that we may not have.
  if (const Key key{process, wire::Channel::kStderr}; sources_.contains(key)) read(key);
  auto words = last_words_.extract(process);
  return words ? std::move(words.mapped()) : "";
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
