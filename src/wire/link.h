#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/units.h"
#include "os/event_loop.h"
#include "wire/bytes.h"
#include "wire/stream.h"

namespace muster::wire {

/// Carries frames, each behind a 4-byte big-endian length. A handler may destroy the link. No
/// handler is called from inside the constructor or `send`.
class Link {
 public:
  /// The largest frame is a whole job's wire-up data: about 10 KB a rank at worst.
  static constexpr std::size_t kMaxFrameBytes = 1024 * kMiB;

  struct Handlers {
    std::function<void(const Bytes& frame)> on_frame;
    std::function<void()> on_close;
    std::function<void()> on_open;     ///< Optional: the handshake is done.
    std::function<void()> on_drained;  ///< Optional: what had to wait has all been sent.
  };

  Link(os::EventLoop& loop, std::unique_ptr<Stream> stream, Handlers handlers,
       std::size_t max_frame_bytes = kMaxFrameBytes);
  ~Link() { *alive_ = false; }

  /// Queues one frame made of `head` and `body`. The protocol bounds the queue, not the link.
  void send(std::string_view head, const Bytes& body = {});

  /// Handles, now, every frame that has arrived.
  void poll() { receive(SIZE_MAX); }

  int fd() const { return stream_->fd(); }
  std::string_view peer() const { return stream_->peer(); }

  /// How much waits to be sent, and how much has come of a frame that is not yet whole.
  std::size_t unsent_bytes() const;
  std::size_t partial_bytes() const { return inbox_used_; }

 private:
  void shake_hands();
  void receive(std::size_t budget_bytes);
  bool deliver();
  void keep_partial(std::string_view rest, std::size_t frame_bytes);
  void flush();
  void resume_sending();
  void close();

  os::EventLoop& loop_;
  std::unique_ptr<Stream> stream_;
  std::shared_ptr<const Handlers> handlers_;  ///< Shared, to outlive us during a call.
  std::shared_ptr<bool> alive_ = std::make_shared<bool>(true);
  std::size_t max_frame_bytes_;
  bool open_ = false;
  bool receiving_ = false;
  std::shared_ptr<char[]> inbox_;  ///< A large frame has one to itself, and takes it along.
  std::size_t inbox_size_ = 0;
  std::size_t inbox_used_ = 0;
  std::deque<Bytes> outbox_;
  std::size_t sent_of_front_ = 0;
  os::Subscription readable_;
  os::Subscription writable_;
};

}  // namespace muster::wire
