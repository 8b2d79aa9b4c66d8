#include "launch/run_recorder.h"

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

TEST(RunRecorder, ACrashStopsTheJobAtOnceAndAnExitAfterAWait) {
  EXPECT_EQ(RunRecorder("p", false).on_report("n1", ended(0, {.signal = SIGSEGV}, {})), 0ms);
  EXPECT_GT(RunRecorder("p", false).on_report("n1", ended(0, {.code = 3}, {})), 0ms);
}

TEST(RunRecorder, AFailureAfterFinalizeStopsNobody) {
  EXPECT_FALSE(
      RunRecorder("p", false).on_report("n1", ended(0, {.code = 3}, MpiState::kFinalised)));
}

TEST(RunRecorder, ARankThatLeftEarlyMattersOnceAnotherCallsMpiInit) {
  RunRecorder recorder("p", true);
  EXPECT_FALSE(recorder.on_report("n1", ended(0, {}, MpiState::kUnused)));
  EXPECT_TRUE(recorder.on_mpi_started(WorldId{}));
}

TEST(RunRecorder, AHostThatHasDoneItsPartMayBeLost) {
  RunRecorder recorder("p", false);
  EXPECT_FALSE(recorder.on_lost({.host = "n1"}));
  EXPECT_TRUE(recorder.on_lost({.host = "n2", .ranks = {ProcessId{}}}));
  EXPECT_THAT(recorder.record().lost_hosts, testing::SizeIs(1));
}

}  // namespace
}  // namespace muster::launch
