#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/units.h"

namespace muster::launch {

/// Measures the time for which a leader has been running. A long gap between two readings is time
/// that the leader spent stopped, and is left out so that no host times out because of it.
class ActiveClock {
 public:
  /// The time since the clock was made. While it matters, it must be read every second or so.
  Duration now() {
    const auto time = Clock::now();
    elapsed_ += std::min<Clock::duration>(time - std::exchange(last_reading_, time), kLongestGap);
    return std::chrono::floor<Duration>(elapsed_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr Duration kLongestGap = 2s;

  Clock::time_point last_reading_ = Clock::now();
  Clock::duration elapsed_{};
};

}  // namespace muster::launch
