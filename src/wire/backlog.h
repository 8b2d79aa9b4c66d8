#pragma once

#include <span>

#include "wire/messages.h"

namespace muster::wire {

/// One end of the conversation between the leader and a shepherd, which may pass through others.
/// It keeps what has been sent until that is known to have arrived, so that nothing is lost or
/// doubled when a shepherd in between dies. A path loses only the end of what is sent on it, so
/// counts are enough, and no message needs a number.
class Backlog {
 public:
  /// Gives whether to send the packet now. It waits if the path is broken.
  [[nodiscard]] bool add(const Packet& packet);

  /// Gives an acknowledgement to send, if one is due.
  [[nodiscard]] std::optional<Received> on_arrived(const Packet& packet);

  void on_broken() { is_broken_ = true; }

  /// What to tell the other end on a new path.
  Received resumption() const { return {arrived_, /*resumes=*/true}; }

  /// Gives the packets to send again.
  [[nodiscard]] std::span<const Packet> on(Received received);

 private:
  std::vector<Packet> kept_;
  std::uint64_t dropped_ = 0;
  std::uint64_t arrived_ = 0;
  std::size_t unacknowledged_bytes_ = 0;
  bool is_broken_ = false;
};

}  // namespace muster::wire
