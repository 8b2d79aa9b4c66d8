#pragma once

#include <cstdint>

#include "base/units.h"

namespace muster::wire {

/// Decides when a quiet peer is lost. It counts its owner's ticks and reads no clock, so time that
/// the owner spends stopped or starved is never held against the peer.
class Liveness {
 public:
  /// A host whose kernel still answers gets this many times as long. It may only be swapping.
  static constexpr int kStallFactor = 4;

  enum class Status : std::uint8_t { kAlive, kUnreachable, kStalled };

  explicit Liveness(Duration lost_after) : lost_after_(lost_after) {}

  /// How often to call `on_tick`, and to send the peer a heartbeat.
  static Duration tick_for(Duration lost_after);

  /// Records that the peer was heard from. A peer that is `suspending` may stall for any time.
  void on_heard(bool suspending = false);

  /// For a child, whose parent must have heard it: the parent has given back this reading of `now`.
  void on_echoed(Duration sent);

  /// Call it before the heartbeat is sent, with whether the peer's kernel has acknowledged the
  /// last.
  [[nodiscard]] Status on_tick(bool is_acknowledged);

  /// The ticks so far.
  Duration now() const { return now_; }

 private:
  Duration lost_after_;
  Duration now_{};
  Duration heard_{};
  Duration acknowledged_{};
  bool suspending_ = false;
};

}  // namespace muster::wire
