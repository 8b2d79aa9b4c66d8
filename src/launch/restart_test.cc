// What is restarted, from the ranks' real last words through to the decision.

#include "launch/restart.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <string>
#include <vector>

#include "launch/run_recorder.h"
#include "verdict/log/diagnosis.h"

namespace muster::launch {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using verdict::Cause;

std::string traceback(const std::string& exception) {
  return "Traceback (most recent call last):\n  File \"train.py\", line 7, in <module>\n"
         "    step()\n" +
         exception + "\n";
}

const Strings kOfVictims{
    "RuntimeError: [pair.cc:534] Connection closed by peer [192.0.2.2]:4000",
    "RuntimeError: [pair.cc:525] Read error [192.0.2.2]:4000: Connection reset by peer",
    "RuntimeError: Gloo connectFullMesh failed with [pair.cc:144] no error",
    "ncclSystemError: System call (e.g. socket, malloc) or external library call failed",
    "ncclRemoteError: A call failed possibly due to a network error or a remote process exiting",
    "RuntimeError: [buffer.cc:81] Timed out waiting 60000ms for recv operation to complete"};
const Strings kOfPrograms{"ValueError: batch 25 has no labels",
                          "ZeroDivisionError: division by zero",
                          "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
                          "RuntimeError: CUDA error: an illegal memory access was encountered"};
const std::string kBadGpu = "RuntimeError: CUDA error: uncorrectable ECC error encountered";

/// Rank r runs on host nr.
class FailedRun {
 public:
  FailedRun() { recorder.on_started(3, 3); }

  static std::string host_of(std::uint32_t rank) { return "n" + std::to_string(rank); }
  static ProcessId process(std::uint32_t rank) { return {{}, Rank{rank}}; }

  void print(std::uint32_t rank, const std::string& exception, bool is_recent = true) {
    outputs_[process(rank)] = {host_of(rank), {{"stderr", traceback(exception)}}, is_recent};
  }
  void end(std::uint32_t rank, ExitStatus status, bool by_us = false) {
    static_cast<void>(recorder.on_report(
        host_of(rank), {.process = process(rank), .status = status, .signalled_by_us = by_us}));
  }
  void lose(std::uint32_t rank) {
    static_cast<void>(recorder.on_lost({host_of(rank), "it fell silent", {process(rank)}}));
  }

  /// Rank 1 sleeps, and ranks 0 and 2 wait for it.
  void hang() {
    verdict::Hang hang{.silence = 1min};
    for (std::uint32_t rank = 0; rank < 3; ++rank) {
      hang.samples.push_back({process(rank), false, {{rank == 1 ? "sleep" : "PMPI_Barrier"}}});
      hang.hosts[process(rank)] = host_of(rank);
    }
    recorder.on_hang(hang);
  }

  std::optional<Restart> decide(bool on_hang = true) {
    recorder.on_outputs(outputs_);
    judgement = judge_run(recorder.record(), verdict::log::read_tails);
    return restart_after(judgement, recorder.record(), on_hang);
  }

  RunRecorder recorder{"python", false};
  verdict::Judgement judgement;

 private:
  std::map<ProcessId, verdict::RankOutput> outputs_;
};

/// The culprit's end comes at any place among those of its victims, one of whom at least has died.
template <class EndCulprit>
std::uint32_t play(FailedRun& run, std::vector<ExitStatus> victims_ends, EndCulprit end_culprit) {
  const auto size = *rc::gen::inRange(2U, 7U);
  std::vector<std::uint32_t> order;
  while (order.size() < size) order.push_back(static_cast<std::uint32_t>(order.size()));
  std::ranges::shuffle(order, std::minstd_rand(*rc::gen::arbitrary<std::uint32_t>()));
  const auto culprit = *rc::gen::inRange(0U, size);
  for (const std::uint32_t rank : order) {
    if (rank == culprit) {
      end_culprit(rank);
    } else {
      run.print(rank, *rc::gen::elementOf(kOfVictims));
      run.end(rank, *rc::gen::elementOf(victims_ends));
    }
  }
  return culprit;
}

const std::vector<ExitStatus> kGivingUp{{.code = 1}, {.signal = SIGABRT}};

/// Python closes its sockets well before it exits, so we may have stopped it by then.
void raise(FailedRun& run, std::uint32_t rank, const std::string& exception) {
  run.print(rank, exception);
  *rc::gen::arbitrary<bool>() ? run.end(rank, {.code = 1})
                              : run.end(rank, {.signal = SIGTERM}, /*by_us=*/true);
}

RC_GTEST_PROP(Restart, ALostHostIsReplacedHoweverItsVictimsDie, ()) {
  FailedRun run;
  const auto lost = play(run, {{.code = 1}, {.signal = SIGABRT}, {.signal = SIGSEGV}},
                         [&](std::uint32_t rank) { run.lose(rank); });
  const auto restart = run.decide();
  RC_ASSERT(restart && restart->must_wait);
  RC_ASSERT(restart->suspects == Strings{FailedRun::host_of(lost)});
}

RC_GTEST_PROP(Restart, TheHostOfAFailedGpuIsReplacedAndNotAVictims, ()) {
  FailedRun run;
  const auto bad = play(run, kGivingUp, [&](std::uint32_t rank) { raise(run, rank, kBadGpu); });
  const auto restart = run.decide();
  RC_ASSERT(restart && !restart->must_wait);
  RC_ASSERT(restart->suspects == Strings{FailedRun::host_of(bad)});
}

RC_GTEST_PROP(Restart, NeverFollowsAFaultOfTheProgramWhateverItsVictimsSay, ()) {
  FailedRun run;
  const auto culprit = play(run, kGivingUp, [&](std::uint32_t rank) {
    raise(run, rank, *rc::gen::elementOf(kOfPrograms));
  });
  RC_ASSERT(!run.decide());
  RC_ASSERT(run.judgement.verdict.rank == culprit);
}

RC_GTEST_PROP(Restart, NeverFollowsASilentExitWhateverItsVictimsSay, ()) {
  FailedRun run;
  const auto culprit =
      play(run, kGivingUp, [&](std::uint32_t rank) { run.end(rank, {.code = 3}); });
  RC_ASSERT(!run.decide());
  RC_ASSERT(run.judgement.verdict.rank == culprit);
  RC_ASSERT(run.judgement.exit_code == 3);
}

TEST(Restart, FollowsABrokenFabric) {
  FailedRun run;
  run.print(1, kOfVictims[3]);
  run.end(1, {.code = 1});
  EXPECT_THAT(run.decide().value().suspects, ElementsAre("n1"));
  EXPECT_EQ(run.judgement.verdict.cause, Cause::kFabric);
}

TEST(Restart, FollowsAHostThatShutsDownThoughAVictimWasHeardFirst) {
  FailedRun run;
  run.print(0, kOfVictims[0]);
  run.end(0, {.code = 1});
  run.recorder.on_interrupted({.cause = Cause::kNodeFailure, .host = "n1"});
  EXPECT_THAT(run.decide().value().suspects, ElementsAre("n1"));
}

TEST(Restart, FollowsAHangOnlyOnRequest) {
  FailedRun run;
  run.hang();
  EXPECT_FALSE(run.decide(/*on_hang=*/false));
  EXPECT_THAT(run.decide().value().suspects, ElementsAre("n1"));
}

TEST(Restart, DoesNotFollowAHangAfterAnException) {
  FailedRun run;
  run.print(1, kOfPrograms[0]);
  run.hang();
  EXPECT_FALSE(run.decide());
}

TEST(Restart, FindsTheAwaitedRanksExceptionBehindAnothersOldError) {
  FailedRun run;
  run.print(0, kOfPrograms[1]);
  run.print(1, kOfPrograms[0]);
  run.hang();
  EXPECT_FALSE(run.decide());
}

TEST(Restart, DoesNotFollowTheTimeoutOfACollectiveAfterAnException) {
  FailedRun run;
  run.print(1, kOfPrograms[0], /*is_recent=*/false);
  run.print(0, kOfVictims[5]);
  run.end(0, {.code = 1});
  EXPECT_FALSE(run.decide());
}

TEST(Restart, TakesAHangForTheGpuThatHadFailed) {
  FailedRun run;
  run.print(2, kBadGpu);
  run.hang();
  EXPECT_THAT(run.decide(/*on_hang=*/false).value().suspects, ElementsAre("n2"));
}

TEST(Restart, TakesAHangForTheHostThatWasThenLost) {
  FailedRun run;
  run.hang();
  run.lose(2);
  EXPECT_THAT(run.decide(/*on_hang=*/false).value().suspects, ElementsAre("n2"));
}

TEST(Restart, TakesTheTimeoutOfACollectiveForAHangAndSparesWhoeverReportsIt) {
  FailedRun run;
  run.print(0, kOfVictims[5]);
  run.end(0, {.code = 1});
  EXPECT_FALSE(run.decide(/*on_hang=*/false));
  EXPECT_THAT(run.decide().value().suspects, IsEmpty());
}

}  // namespace
}  // namespace muster::launch
