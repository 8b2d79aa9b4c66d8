#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "os/fd.h"

namespace muster::wire {

/// A connected socket, plain or encrypted, that never blocks.
class Stream {
 public:
  enum class Outcome { kDone, kNeedsReadable, kNeedsWritable, kClosed };

  struct Progress {
    Outcome outcome;
    std::size_t bytes = 0;
  };

  virtual ~Stream() = default;
  virtual int fd() const = 0;

  /// Whose key the peer has shown that it holds, where each has its own.
  virtual std::string_view peer() const { return {}; }

  /// Called until it is done, before anything is read or written.
  virtual Outcome shake_hands() = 0;

  /// Call it until it needs the socket, for it may hold bytes that the socket no longer shows.
  virtual Progress read(std::span<char> into) = 0;

  /// With `is_followed`, a few bytes may be held back until the next call, to go in one packet.
  virtual Progress write(std::string_view bytes, bool is_followed) = 0;
};

/// For a socket that no other process can reach.
std::unique_ptr<Stream> plain_stream(os::Fd socket);

}  // namespace muster::wire
