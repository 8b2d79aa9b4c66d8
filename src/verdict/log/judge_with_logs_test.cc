// The judges of a run and of a job, with the real reader of logs.

#include <gmock/gmock.h>

#include <csignal>

#include "verdict/judge.h"
#include "verdict/judge_job.h"
#include "verdict/log/diagnosis.h"

namespace muster::verdict::log {
namespace {

class RunWithOutput {
 public:
  RunWithOutput& rank(std::uint32_t number, RankReport report, std::string out,
                      std::string err = "") {
    report.process = {{}, Rank{number}};
    report.mpi = MpiState::kInitialised;
    const std::string host = "n" + std::to_string(number);
    record.outputs[report.process] = {
        host, {{"stderr", std::move(err)}, {"stdout", std::move(out)}}, true};
    record.rank_records.push_back({std::move(report), host});
    return *this;
  }

  Judgement judge() const { return judge_run(record, read_tails); }
  std::string headline() const { return judge().verdict.headline(); }

  RunRecord record;
};

const RankReport kLeft{.status = ExitStatus{1}};
const RankReport kStopped{.status = ExitStatus{.signal = SIGTERM}, .signalled_by_us = true};
const std::string kNoCells = "ERROR: the grid has no cells\n";

TEST(RunsWords, ComeFromStdoutToo) {
  EXPECT_EQ(RunWithOutput().rank(1, kLeft, kNoCells, "STOP 1\n").headline(),
            "rank 1 on n1 exited with status 1: ERROR: the grid has no cells");
}

TEST(RunsWords, OfARankThatAbortedSurviveOurSigterm) {
  const RankReport aborted{.status = ExitStatus{.signal = SIGTERM}, .abort_code = 7};
  EXPECT_EQ(RunWithOutput().rank(1, aborted, kNoCells).headline(),
            "rank 1 on n1 called MPI_Abort with code 7: ERROR: the grid has no cells");
}

TEST(RunsWords, AreThoseOfTheRankThatSpoke) {
  EXPECT_EQ(RunWithOutput().rank(1, kLeft, "").rank(0, kLeft, kNoCells).headline(),
            "rank 0 on n0 exited with status 1: ERROR: the grid has no cells");
  RunWithOutput run;
  run.rank(1, kLeft, "").rank(0, kStopped, kNoCells);
  EXPECT_EQ(
      run.headline(),
      "rank 1 on n1 exited with status 1, and rank 0 on n0 said: ERROR: the grid has no cells");
  EXPECT_EQ(run.judge().verdict.rank, 0U);
  run.record.outputs.at({}).is_recent = false;
  EXPECT_EQ(run.headline(), "rank 1 on n1 exited with status 1");
}

TEST(RunsWords, AreNeverAVictims) {
  const std::string lost_peer =
      "Traceback (most recent call last):\n  File \"a.py\", line 1\n"
      "RuntimeError: Connection reset by peer\n";
  EXPECT_EQ(RunWithOutput().rank(1, kLeft, "").rank(0, kLeft, "", lost_peer).headline(),
            "rank 1 on n1 exited with status 1");
}

TEST(RunsWords, DoNotExplainACrashUnlessTheyAreAnError) {
  const RankReport crashed{.status = ExitStatus{.signal = SIGSEGV}};
  EXPECT_EQ(RunWithOutput().rank(1, crashed, "reading the grid\n").judge().verdict.last_words, "");
  EXPECT_NE(RunWithOutput().rank(1, crashed, kNoCells).judge().verdict.last_words, "");
}

TEST(RunsWords, AreSoughtInFilesOnlyIfTheOutputLacksThem) {
  EXPECT_FALSE(RunWithOutput().rank(1, kLeft, kNoCells).judge().may_have_written);
  RunWithOutput run;
  EXPECT_TRUE(run.rank(1, kLeft, "starting\n").judge().may_have_written);
  run.record.files = {{"energies.dat", "1 2.5\n2 2.4\n"}, {"error.0001", kNoCells}};
  EXPECT_EQ(run.headline(), "rank 1 on n1 exited with status 1: ERROR: the grid has no cells");
  EXPECT_THAT(run.judge().verdict.evidence.at(0).text, testing::HasSubstr("error.0001"));
}

TEST(RunsWords, FromAFileThatMayBeAnothersAreSaidToBeAndDecideNothing) {
  RunWithOutput run;
  run.rank(1, kLeft, "").record.files = {{"n.log", "ERROR: read: Input/output error\n", true}};
  EXPECT_EQ(run.headline(),
            "rank 1 on n1 exited with status 1, and n.log had just said: ERROR: read: Input/output "
            "error");
  EXPECT_EQ(run.judge().verdict.cause, Cause::kAppExit);
}

TEST(RunsWords, AreNotWhatARunningRankHasGotOver) {
  EXPECT_EQ(RunWithOutput()
                .rank(1, kLeft, "density is negative\n")
                .rank(0, kStopped, "Could not find a restart file\n")
                .headline(),
            "rank 1 on n1 exited with status 1: density is negative");
}

TEST(RunsWords, NeverChangeTheExitCode) {
  RunWithOutput run;
  EXPECT_EQ(run.rank(1, kLeft, "").rank(0, {.status = ExitStatus{9}}, kNoCells).judge().exit_code,
            1);
  EXPECT_THAT(run.headline(), testing::HasSubstr("and rank 0 on n0 said"));
}

Verdict of_job(const std::optional<model::FirstFailure>& step, const std::string& log) {
  return first_failure_of({Cause::kAppExit, "its script exited with status 1"}, step,
                          read_tails(std::array{Tail{"log", log}}, End::kFailed))
      .verdict;
}

TEST(JobsVerdict, NeverSaysLessThanItsLaunch) {
  const model::FirstFailure step{
      {.cause = Cause::kUnknown, .rank = 1, .summary = "rank 1 on n1 was killed by SIGKILL"},
      true,
      0};
  EXPECT_EQ(of_job(step, ""), step.verdict);
  EXPECT_EQ(of_job(step, "reading the grid\n" + render(step.verdict)), step.verdict);
}

TEST(JobsVerdict, HasTheWordsOfAProgramThatTheScriptRanItself) {
  EXPECT_EQ(of_job({}, kNoCells).headline(),
            "its script exited with status 1: ERROR: the grid has no cells");
  EXPECT_EQ(of_job({}, "reading the grid\n").headline(),
            "its script exited with status 1, after printing: reading the grid");
  EXPECT_EQ(of_job({}, "").headline(), "its script exited with status 1");
}

}  // namespace
}  // namespace muster::verdict::log
