#include "wire/link.h"

#include <arpa/inet.h>

#include <cstring>

namespace muster::wire {
namespace {

constexpr std::size_t kLengthBytes = sizeof(std::uint32_t);
constexpr std::size_t kRecordBytes = 16 * kKiB;  // The most that TLS puts in one record.
constexpr std::size_t kIdleInboxBytes = 1 * kMiB;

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

void Link::send(std::string_view head, const SharedBytes& body) {
  const std::size_t body_bytes = body ? body->size() : 0;
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(head.size() + body_bytes));
  std::string front(reinterpret_cast<const char*>(&length), kLengthBytes);
  front += head;
  // A small body is cheaper to copy than to send in a packet of its own.
  const bool shares_body = body_bytes > kRecordBytes;
  if (body && !shares_body) front += *body;
  outbox_.push_back(std::make_shared<std::string>(std::move(front)));
  if (shares_body) outbox_.push_back(body);
  if (open_ && !writable_) flush();
}

void Link::flush() {
  while (!outbox_.empty()) {
    const std::string_view bytes = std::string_view(*outbox_.front()).substr(sent_of_front_);
    const auto [outcome, count] = stream_->write(bytes);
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
  for (const SharedBytes& piece : outbox_) bytes += piece->size();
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
    if (inbox_.size() - inbox_used_ < kRecordBytes) inbox_.resize(2 * inbox_used_ + kRecordBytes);
    const auto [outcome, count] = stream_->read(std::span(inbox_).subspan(inbox_used_));
    if (outcome == Stream::Outcome::kClosed) return close();
    if (outcome != Stream::Outcome::kDone) break;
    inbox_used_ += count;
    received += count;
    if (!deliver()) return;
  }
  if (inbox_used_ == 0 && inbox_.size() > kIdleInboxBytes) std::string().swap(inbox_);
}

/// False if the link is closed or gone.
bool Link::deliver() {
  const auto alive = alive_;
  const auto handlers = handlers_;
  // The frame must stay valid in its handler even if that destroys the link.
  std::string inbox = std::move(inbox_);
  std::string_view rest(inbox.data(), inbox_used_);
  receiving_ = true;
  while (rest.size() >= kLengthBytes) {
    std::uint32_t length = 0;
    std::memcpy(&length, rest.data(), kLengthBytes);
    length = ntohl(length);
    if (length > max_frame_bytes_) {
      close();
      return false;
    }
    if (rest.size() - kLengthBytes < length) break;
    handlers->on_frame(rest.substr(kLengthBytes, length));
    if (!*alive) return false;
    rest.remove_prefix(kLengthBytes + length);
  }
  receiving_ = false;
  if (rest.size() < inbox_used_) std::memmove(inbox.data(), rest.data(), rest.size());
  inbox_used_ = rest.size();
  inbox_ = std::move(inbox);
  return true;
}

void Link::close() {
  open_ = false;
  readable_.cancel();
  writable_.cancel();
  const auto handlers = handlers_;
  handlers->on_close();
}

}  // namespace muster::wire
