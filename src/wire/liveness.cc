#include "wire/liveness.h"

#include <algorithm>

namespace muster::wire {

Duration Liveness::tick_for(Duration lost_after) {
  return std::clamp<Duration>(lost_after / 10, 10ms, 1s);
}

void Liveness::on_heard(bool suspending) {
  quiet_for_ = 0ms;
  suspending_ = suspending;
}

Liveness::Status Liveness::on_tick(Duration unanswered) {
  quiet_for_ += tick_for(lost_after_);
  if (quiet_for_ >= lost_after_ && unanswered >= lost_after_) return Status::kUnreachable;
  if (quiet_for_ >= kStallFactor * lost_after_ && !suspending_) return Status::kStalled;
  return Status::kAlive;
}

}  // namespace muster::wire
