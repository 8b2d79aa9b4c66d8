#include "shepherd/dialer.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::shepherd {
namespace {

RC_GTEST_PROP(Dialer, TriesParentAndLeaderInTurnAndGivesUpInTheEnd, (std::uint32_t seed)) {
  Dialer dialer(seed);
  Dialer::Round last = dialer.begin(/*has_parent=*/true);
  RC_ASSERT(last.target == Dialer::Target::kParent && last.delay == 0ms);
  for (int rounds = 1; const auto next = dialer.on_failed(/*refused=*/false); ++rounds) {
    RC_ASSERT(next->target != last.target && next->timeout > last.timeout && next->delay > 0ms);
    RC_ASSERT(rounds < 20);
    last = *next;
  }
}

TEST(Dialer, GivesUpSoonOnALeaderThatHasGone) {
  Dialer dialer(1);
  EXPECT_EQ(dialer.on_lost().target, Dialer::Target::kLeader);
  EXPECT_TRUE(dialer.on_failed(/*refused=*/true));
  EXPECT_FALSE(dialer.on_failed(/*refused=*/true));
}

}  // namespace
}  // namespace muster::shepherd
