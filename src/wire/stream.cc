#include "wire/stream.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

namespace muster::wire {
namespace {

class PlainStream final : public Stream {
 public:
  explicit PlainStream(os::Fd socket) : socket_(std::move(socket)) {}

  int fd() const override { return socket_.get(); }
  Outcome shake_hands() override { return Outcome::kDone; }

  Progress read(std::span<char> into) override {
    return progress(recv(fd(), into.data(), into.size(), MSG_DONTWAIT), Outcome::kNeedsReadable);
  }

  Progress write(std::string_view bytes, bool is_followed) override {
    const int flags = MSG_DONTWAIT | MSG_NOSIGNAL | (is_followed ? MSG_MORE : 0);
    return progress(::send(fd(), bytes.data(), bytes.size(), flags), Outcome::kNeedsWritable);
  }

 private:
  static Progress progress(ssize_t count, Outcome if_blocked) {
    if (count > 0) return {Outcome::kDone, static_cast<std::size_t>(count)};
    return {count < 0 && errno == EAGAIN ? if_blocked : Outcome::kClosed};
  }

  os::Fd socket_;
};

}  // namespace

std::unique_ptr<Stream> plain_stream(os::Fd socket) {
  return std::make_unique<PlainStream>(std::move(socket));
}

}  // namespace muster::wire
