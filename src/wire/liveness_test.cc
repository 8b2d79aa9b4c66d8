#include "wire/liveness.h"

#include <gtest/gtest.h>

namespace muster::wire {
namespace {

using Status = Liveness::Status;

/// How many ticks of a second pass before the peer is given up, or 1000.
int ticks_to_loss(Liveness liveness, bool is_acknowledged, Status expected) {
  for (int tick = 1; tick < 1000; ++tick) {
    if (liveness.on_tick(is_acknowledged) == expected) return tick;
  }
  return 1000;
}

TEST(Liveness, TimeThatWeSpentStoppedDoesNotCount) {
  EXPECT_EQ(ticks_to_loss(Liveness(30s), false, Status::kUnreachable), 30);
}

TEST(Liveness, AHostWhoseKernelAnswersGetsLonger) {
  EXPECT_EQ(ticks_to_loss(Liveness(30s), true, Status::kStalled), 120);
}

TEST(Liveness, ASuspendedHostIsLostOnlyIfItsKernelFallsSilent) {
  Liveness liveness(30s);
  liveness.on_heard(/*suspending=*/true);
  EXPECT_EQ(ticks_to_loss(liveness, true, Status::kStalled), 1000);
  EXPECT_EQ(ticks_to_loss(liveness, false, Status::kUnreachable), 30);
}

TEST(Liveness, AChildCountsFromWhatItsParentHasHeardAndNotFromWhenItIsToldSo) {
  Liveness liveness(30s);
  for (int tick = 0; tick < 20; ++tick) EXPECT_EQ(liveness.on_tick(false), Status::kAlive);
  liveness.on_echoed(5s);
  EXPECT_EQ(ticks_to_loss(liveness, false, Status::kUnreachable), 15);
}

}  // namespace
}  // namespace muster::wire
