#include "launch/tally.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <csignal>

namespace muster::launch {
namespace {

using verdict::MpiState;
using verdict::RankReport;

RankReport ended(std::uint32_t rank, ExitStatus status, MpiState mpi) {
  return {.process = {{}, Rank{rank}}, .status = status, .mpi = mpi};
}

TEST(Tally, ACrashStopsTheJobAtOnceAndAnExitAfterAWait) {
  EXPECT_EQ(Tally("p", false).on_report("n1", ended(0, {.signal = SIGSEGV}, {})), 0ms);
  EXPECT_GT(Tally("p", false).on_report("n1", ended(0, {.code = 3}, {})), 0ms);
}

TEST(Tally, AFailureAfterFinalizeStopsNobody) {
  EXPECT_FALSE(Tally("p", false).on_report("n1", ended(0, {.code = 3}, MpiState::kFinalised)));
}

TEST(Tally, ARankThatLeftEarlyMattersOnceAnotherCallsMpiInit) {
  Tally tally("p", true);
  EXPECT_FALSE(tally.on_report("n1", ended(0, {}, MpiState::kUnused)));
  EXPECT_TRUE(tally.on_mpi_started(WorldId{}));
}

TEST(Tally, AHostThatHasDoneItsPartMayBeLost) {
  Tally tally("p", false);
  EXPECT_FALSE(tally.on_lost({.host = "n1"}, /*cuts_off_ranks=*/false));
  EXPECT_TRUE(tally.on_lost({.host = "n2"}, /*cuts_off_ranks=*/true));
  EXPECT_THAT(tally.record().lost_hosts, testing::SizeIs(1));
}

}  // namespace
}  // namespace muster::launch
