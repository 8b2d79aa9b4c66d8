#include "wire/liveness.h"

#include <gtest/gtest.h>

namespace muster::wire {
namespace {

using Status = Liveness::Status;

/// How many ticks of a second pass before the peer is given up, or 1000.
int ticks_to_loss(Liveness liveness, Duration unanswered, Status expected) {
  for (int tick = 1; tick < 1000; ++tick) {
    if (liveness.on_tick(unanswered) == expected) return tick;
  }
  return 1000;
}

TEST(Liveness, TimeThatWeSpentStoppedDoesNotCount) {
  EXPECT_EQ(ticks_to_loss(Liveness(30s), 1h, Status::kUnreachable), 30);
}

TEST(Liveness, AHostWhoseKernelAnswersGetsLonger) {
  EXPECT_EQ(ticks_to_loss(Liveness(30s), 0s, Status::kStalled), 120);
}

TEST(Liveness, ASuspendedHostIsLostOnlyIfItsKernelFallsSilent) {
  Liveness liveness(30s);
  liveness.on_heard(/*suspending=*/true);
  EXPECT_EQ(ticks_to_loss(liveness, 0s, Status::kStalled), 1000);
  EXPECT_EQ(ticks_to_loss(liveness, 1h, Status::kUnreachable), 30);
}

}  // namespace
}  // namespace muster::wire
