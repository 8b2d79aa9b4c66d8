#include "wire/link.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace muster::wire {
namespace {

constexpr std::size_t kLengthBytes = sizeof(std::uint32_t);
constexpr std::size_t kRecordBytes = 16 * kKiB;  // The most that TLS puts in one record.

/// How much one link may read before the others get their turn.
constexpr std::size_t kTurnBytes = 512 * kKiB;

}  // namespace

Link::Link(os::EventLoop& loop, std::unique_ptr<Stream> stream, Handlers handlers,
           std::size_t max_frame_bytes)
    : loop_(loop),
      stream_(std::move(stream)),
      handlers_(std::make_shared<Handlers>(std::move(handlers))),
      max_frame_bytes_(max_frame_bytes) {
  writable_ = loop_.when_writable(fd(), [this] { shake_hands(); });
}

void Link::shake_hands() {
  readable_.cancel();
  writable_.cancel();
  switch (stream_->shake_hands()) {
    case Stream::Outcome::kNeedsReadable:
      readable_ = loop_.when_readable(fd(), [this] { shake_hands(); });
      return;
    case Stream::Outcome::kNeedsWritable:
      writable_ = loop_.when_writable(fd(), [this] { shake_hands(); });
      return;
    case Stream::Outcome::kClosed:
      return close();
    case Stream::Outcome::kDone:
      open_ = true;
      readable_ = loop_.when_readable(fd(), [this] { receive(kTurnBytes); });
      flush();
      if (const auto handlers = handlers_; handlers->on_open) handlers->on_open();
  }
}

void Link::send(std::string_view head, const Bytes& body) {
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(head.size() + body.size()));
  std::string front(reinterpret_cast<const char*>(&length), kLengthBytes);
  front += head;
  // A small body is cheaper to copy than to send in a packet of its own.
  const bool shares_body = body.size() > kRecordBytes;
  if (!shares_body) front += body.view();
  outbox_.emplace_back(std::move(front));
  if (shares_body) outbox_.push_back(body);
  if (open_ && !writable_) flush();
}

void Link::flush() {
  while (!outbox_.empty()) {
    const std::string_view bytes = outbox_.front().view().substr(sent_of_front_);
    const auto [outcome, count] = stream_->write(bytes, outbox_.size() > 1);
    if (outcome == Stream::Outcome::kClosed) {
      outbox_.clear();  // The reader will find the end too, after whatever the peer sent last.
      sent_of_front_ = 0;
    } else if (outcome != Stream::Outcome::kDone) {
      if (!writable_) writable_ = loop_.when_writable(fd(), [this] { resume_sending(); });
      return;
    } else if (count < bytes.size()) {
      sent_of_front_ += count;
    } else {
      outbox_.pop_front();
      sent_of_front_ = 0;
    }
  }
  writable_.cancel();
}

void Link::resume_sending() {
  flush();
  if (const auto handlers = handlers_; outbox_.empty() && handlers->on_drained) {
    handlers->on_drained();
  }
}

std::size_t Link::unsent_bytes() const {
  std::size_t bytes = 0;
  for (const Bytes& piece : outbox_) bytes += piece.size();
  return bytes - sent_of_front_;
}

void Link::receive(std::size_t budget_bytes) {
  if (!open_ || receiving_) return;
  for (std::size_t received = 0;;) {
    if (received >= budget_bytes) {
      // The stream may hold more than the socket shows, so readiness cannot bring us back.
      readable_ = loop_.after(0ms, [this] {
        readable_ = loop_.when_readable(fd(), [this] { receive(kTurnBytes); });
        receive(kTurnBytes);
      });
      return;
    }
    if (!inbox_) keep_partial({}, 0);
    const auto [outcome, count] =
        stream_->read(std::span(inbox_.get(), inbox_size_).subspan(inbox_used_));
    if (outcome == Stream::Outcome::kClosed) return close();
    if (outcome != Stream::Outcome::kDone) break;
    inbox_used_ += count;
    received += count;
    if (!deliver()) return;
  }
}

/// False if the link is closed or gone.
bool Link::deliver() {
  const auto alive = alive_;
  const auto handlers = handlers_;
  std::string_view rest(inbox_.get(), inbox_used_);
  std::uint32_t length = 0;
  receiving_ = true;
  for (; rest.size() >= kLengthBytes; length = 0) {
    std::memcpy(&length, rest.data(), kLengthBytes);
    length = ntohl(length);
    if (length > max_frame_bytes_) {
      close();
      return false;
    }
    if (rest.size() - kLengthBytes < length) break;
    const std::string_view frame = rest.substr(kLengthBytes, length);
    handlers->on_frame(inbox_size_ > kRecordBytes ? Bytes(inbox_, frame) : std::string(frame));
    if (!*alive) return false;
    rest.remove_prefix(kLengthBytes + length);
  }
  receiving_ = false;
  keep_partial(rest, length);
  return true;
}

/// Moves `rest` to the front of an inbox that can hold the whole of the frame which it begins.
void Link::keep_partial(std::string_view rest, std::size_t frame_bytes) {
  const std::size_t size = std::max(kLengthBytes + frame_bytes, kRecordBytes);
  const auto old = inbox_;
  // Pages that are not filled here cost nothing until the frame's bytes arrive.
  if (std::exchange(inbox_size_, size) != size)
    inbox_ = std::make_shared_for_overwrite<char[]>(size);
  if (!rest.empty() && rest.data() != inbox_.get())
    std::memmove(inbox_.get(), rest.data(), rest.size());
  inbox_used_ = rest.size();
}

void Link::close() {
  open_ = false;
  readable_.cancel();
  writable_.cancel();
  const auto handlers = handlers_;
  handlers->on_close();
}

}  // namespace muster::wire
