#include "shepherd/rank_input.h"

#include <unistd.h>

namespace muster::shepherd {

Result<os::Fd> RankInput::open() {
  auto pipe = os::make_pipe();
  if (!pipe) return fail(pipe.error());
  pipe_ = std::move(pipe->write);
  return std::move(pipe->read);
}

void RankInput::on(const wire::Input& input) {
  if (!pipe_) return;
  waiting_ += input.bytes;
  ended_ = input.bytes.empty();
  if (!writable_) writable_ = context_.loop.when_writable(pipe_.get(), [this] { write(); });
}

void RankInput::write() {
  const ssize_t count = ::write(pipe_.get(), waiting_.data(), waiting_.size());
  const bool reader_gone = count < 0 && errno != EAGAIN;
  if (count > 0) {
    waiting_.erase(0, static_cast<std::size_t>(count));
    context_.tell_leader(wire::Credit{static_cast<std::uint32_t>(count)});
  }
  if (!waiting_.empty() && !reader_gone) return;
  writable_.cancel();
  if (ended_ || reader_gone) pipe_.close();
}

}  // namespace muster::shepherd
