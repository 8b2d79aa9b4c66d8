#include "wire/liveness.h"

#include <algorithm>

namespace muster::wire {

Duration Liveness::tick_for(Duration lost_after) {
  return std::clamp<Duration>(lost_after / 10, 10ms, 1s);
}

void Liveness::on_heard(bool suspending) {
  heard_ = now_;
  suspending_ = suspending;
}

void Liveness::on_echoed(Duration sent) { heard_ = std::clamp(sent, heard_, now_); }

Liveness::Status Liveness::on_tick(bool is_acknowledged) {
  if (is_acknowledged) acknowledged_ = now_;
  now_ += tick_for(lost_after_);
  if (now_ - std::max(heard_, acknowledged_) >= lost_after_) return Status::kUnreachable;
  if (now_ - heard_ >= kStallFactor * lost_after_ && !suspending_) return Status::kStalled;
  return Status::kAlive;
}

}  // namespace muster::wire
