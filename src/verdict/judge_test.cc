#include "verdict/judge.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <csignal>
#include <random>

namespace muster::verdict {
namespace {

RankRecord rank_record(std::uint32_t rank, ExitStatus status, std::optional<int> abort_code = {}) {
  return {{.process = {{}, Rank{rank}},
           .status = status,
           .mpi = MpiState::kInitialised,
           .abort_code = abort_code},
          "n" + std::to_string(rank)};
}

Judgement judge(RunRecord record) {
  record.rank_count = record.rank_records.size();
  return judge_run(record, [](auto...) { return Reading{}; });
}

RC_GTEST_PROP(JudgeRun, TheCulpritIsFoundInWhateverOrderTheNewsArrives, (unsigned seed)) {
  const auto status =
      *rc::gen::element(ExitStatus{.signal = SIGSEGV}, ExitStatus{.signal = SIGKILL},
                        ExitStatus{.code = 3}, ExitStatus{});
  RunRecord record{.rank_records = {rank_record(0, {.code = 14}, 14),
                                    rank_record(1, {.code = 15}, 741461519),
                                    rank_record(2, {.signal = SIGTERM}), rank_record(3, status)}};
  record.rank_records[2].report.signalled_by_us = true;
  std::ranges::shuffle(record.rank_records, std::minstd_rand(seed));
  const auto [verdict, exit_code, writer, hung] = judge(record);
  RC_ASSERT(verdict.rank == 3U && verdict.host == "n3" && verdict.fallout.size() == 1);
  RC_ASSERT(exit_code == std::max(status.shell_code(), 1));
}

TEST(JudgeRun, NeitherARefusedSpawnNorAHostLostDuringACancelGoesUntold) {
  const RunRecord aborted{.rank_records = {rank_record(0, {}, 50)},
                          .refused_spawn = "n9 is not ours"};
  EXPECT_EQ(judge(aborted).verdict.evidence.back().text, "n9 is not ours");
  const RunRecord cancelled{.lost_hosts = {{.host = "n9"}}, .interruption = Interruption{}};
  EXPECT_EQ(judge(cancelled).verdict.notes, Strings{"contact with n9 was lost meanwhile"});
}

TEST(JudgeRun, AnAbortNeverGivesStatusZero) {
  for (const int code : {0, 256})
    EXPECT_EQ(judge({.rank_records = {rank_record(0, {}, code)}}).exit_code, 1);
}

TEST(JudgeRun, ALostHostExplainsAnAbortButNotASegfault) {
  RunRecord record{.rank_records = {rank_record(0, {.code = 1}, 1)},
                   .lost_hosts = {{.host = "n9"}}};
  EXPECT_EQ(judge(record).verdict.host, "n9");
  EXPECT_EQ(judge(record).exit_code, kExitMachinesFailed);
  record.rank_records.push_back(rank_record(1, {.signal = SIGSEGV}));
  EXPECT_EQ(judge(record).verdict.cause, Cause::kAppCrash);
}

TEST(JudgeRun, RanksThatHearOfATimeLimitFirstAreNotBlamed) {
  const Verdict verdict = judge({.rank_records = {rank_record(0, {.signal = SIGTERM})},
                                 .interruption = Interruption{.cause = Cause::kTimeLimit}})
                              .verdict;
  EXPECT_EQ(verdict.cause, Cause::kTimeLimit);
  EXPECT_FALSE(verdict.rank);
}

TEST(JudgeRun, RanksThatDieOfAnInterruptionWereStoppedByMuster) {
  RunRecord record{
      .rank_records = {rank_record(0, {.signal = SIGTERM}), rank_record(1, {.signal = SIGSEGV})},
      .interruption = Interruption{.cause = Cause::kTimeLimit}};
  for (RankRecord& one : record.rank_records) one.after_interruption = true;
  EXPECT_EQ(judge(record).verdict.fallout,
            Strings{"rank 1 killed by SIGSEGV; rank 0 stopped by Muster"});
}

TEST(JudgeRollCall, FoldsHostsThatShareAProblem) {
  const HostProblem missing{Cause::kMissingLibrary, "p needs libx.so", "libx.so"};
  const std::vector<AbsentHost> absent{{"n1", missing}, {"n7", {.text = "no"}}, {"n2", missing}};
  const auto [verdict, exit_code, writer, hung] =
      judge_roll_call(absent, 9, [](auto&) { return "we have it"; });
  EXPECT_EQ(verdict.summary, "p needs libx.so, on n[1-2]");
  EXPECT_EQ(verdict.advice, "we have it");
  EXPECT_FALSE(verdict.host);
  EXPECT_EQ(exit_code, kExitMissing);
}

}  // namespace
}  // namespace muster::verdict
