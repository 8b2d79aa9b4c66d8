#pragma once

#include <cstdint>
#include <optional>
#include <random>

#include "base/units.h"

namespace muster::shepherd {

/// Decides whom a shepherd tries to reach next, and when. It goes back and forth between its parent
/// and the leader, who can find it another. Does no I/O and reads no clock.
class Dialer {
 public:
  enum class Target : std::uint8_t { kParent, kLeader };

  /// One try at all of a target's addresses.
  struct Round {
    Target target;
    Duration delay;    ///< Jittered, so that orphans do not all arrive at once.
    Duration timeout;  ///< Grows, so that a slow network is not taken for a dead one for ever.
  };

  explicit Dialer(std::uint32_t seed) : random_(seed) {}

  /// At the start, and when the leader names a new parent.
  [[nodiscard]] Round begin(bool has_parent);

  /// The connection that we had has gone.
  [[nodiscard]] Round on_lost();

  /// `refused` means that the host answered, and that nothing listens there. Gives nothing when it
  /// is time to give up: the leader has gone, or will have started another shepherd here.
  [[nodiscard]] std::optional<Round> on_failed(bool refused);

 private:
  Round next(Target target, Duration longest_delay);

  std::minstd_rand random_;
  Target target_ = Target::kLeader;
  bool has_parent_ = false;
  int failures_ = 0;
  int refusals_by_leader_ = 0;
};

}  // namespace muster::shepherd
