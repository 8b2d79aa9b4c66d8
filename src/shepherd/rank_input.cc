#include "shepherd/rank_input.h"

#include <sys/ioctl.h>
#include <unistd.h>

namespace muster::shepherd {
namespace {

constexpr Duration kPatienceWithIdleReader = 10s;

}  // namespace

bool RankInput::Reader::has_read_nothing() const {
  int unread = 0;
  return ioctl(pipe.get(), FIONREAD, &unread) == 0 && static_cast<std::uint64_t>(unread) == written;
}

Result<os::Fd> RankInput::open(ProcessId process) {
  auto pipe = os::make_pipe();
  if (!pipe) return fail(pipe.error());
  readers_[process].pipe = std::move(pipe->write);
  return std::move(pipe->read);
}

void RankInput::close(ProcessId process) {
  if (readers_.erase(process) != 0 && !has_ended_) report_progress();
}

void RankInput::on(const wire::Input& input) {
  has_ended_ = input.bytes.empty();
  held_ += input.bytes;
  for (auto& [process, reader] : readers_) {
    if (!reader.writable)
      reader.writable =
          context_.loop.when_writable(reader.pipe.get(), [this, id = process] { write(id); });
  }
  if (readers_.empty()) held_.clear();
  if (held_.size() >= wire::InputTaken::kMostLagBytes && !idle_timer_)
    idle_timer_ = context_.loop.after(kPatienceWithIdleReader, [this] { give_up_idle_readers(); });
}

void RankInput::write(ProcessId process) {
  Reader& reader = readers_.at(process);
  if (reader.is_given_up) {
    if (!reader.has_read_nothing()) {
      reader.writable.cancel();
      return on_too_late_(process);
    }
    return close(process);
  }
  const std::string_view rest = std::string_view(held_).substr(reader.written - held_from_);
  const ssize_t count = ::write(reader.pipe.get(), rest.data(), rest.size());
  if (count < 0) return errno == EAGAIN ? void() : close(process);
  reader.written += static_cast<std::uint64_t>(count);
  fastest_ = std::max(fastest_, reader.written);
  if (reader.written != received()) return;
  if (has_ended_) return close(process);
  reader.writable.cancel();
  report_progress();
}

void RankInput::report_progress() {
  std::optional<std::uint64_t> slowest;
  for (const auto& [process, reader] : readers_) {
    if (!reader.is_given_up) slowest = std::min(slowest.value_or(UINT64_MAX), reader.written);
  }
  const std::uint64_t done = slowest.value_or(received()) - held_from_;
  held_.erase(0, done);
  held_from_ += done;
  context_.tell_leader(wire::InputTaken{fastest_, slowest});
}

void RankInput::give_up_idle_readers() {
  idle_timer_.cancel();
  for (auto& [process, reader] : readers_) reader.is_given_up |= reader.has_read_nothing();
  report_progress();
}

}  // namespace muster::shepherd
