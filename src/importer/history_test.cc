#include "importer/history.h"

#include <gmock/gmock.h>

#include <random>

namespace muster::importer {
namespace {

const std::string kSacct =
    "JobID|JobIDRaw|User|UID|Account|State|ExitCode|Submit|Start|End|Timelimit|NodeList|AllocTRES|"
    "JobName\n"
    "7|7|kim|5|chem|REQUEUED|0:0|100|200|300|01:00:00|n1|cpu=2|first\n"
    "7|7|kim|5|chem|TIMEOUT|0:15|100|1000|4600|1-01:00:00|n[1-2]|billing=10,cpu=3,mem=4G,gres/"
    "gpu=2|a|b\n"
    "7.batch|7.batch|||chem|CANCELLED|0:15|100|1000|4600||n1|cpu=2|batch\n"
    "8_3|9|gone|77|chem|CANCELLED by "
    "77|0:0|2031-03-09T10:00:00|None|2031-03-09T11:00:00|UNLIMITED|None assigned||x\n"
    "12|12|kim|5|chem|RUNNING|0:0|100|200|Unknown|01:00:00|n1|cpu=1|busy\n"
    "13|13|kim|5|ch";

Result<History> read_into(std::string_view text, std::vector<model::Job>& jobs) {
  const auto find = [](const std::string& name) {
    return name == "kim" ? std::optional(schedule::UserInfo{UserId{5}, name}) : std::nullopt;
  };
  return read_history("jobs", text, {}, find, [&](model::Job job) {
    jobs.push_back(std::move(job));
    return Result<void>();
  });
}

TEST(History, KeepsTheJobsThatEndedAndNamesTheRest) {
  std::vector<model::Job> jobs;
  const History history = read_into(kSacct, jobs).value();
  ASSERT_EQ(jobs.size(), 2U);
  EXPECT_EQ(jobs[0].spec().name, "a|b");
  EXPECT_EQ(jobs[0].spec().time_limit, 25h);
  EXPECT_EQ(observed_verdict(jobs[0]).cause, model::Cause::kTimeLimit);
  EXPECT_EQ(resources_of(jobs[0].attempt()), (resource::Amounts{3, 4096, 2}));
  EXPECT_EQ(jobs[1].user, UserId{77});
  EXPECT_EQ(jobs[1].name, (model::JobName{JobId{8}, 3}));
  EXPECT_EQ(*jobs[1].ended - jobs[1].submitted, 1h);
  EXPECT_EQ(history.last_id, JobId{12});
  ASSERT_EQ(history.notes.size(), 2U);
  EXPECT_EQ(history.notes[0].place + history.notes[1].place, "jobs:6jobs:7");

  const store::UsageRecord& used = history.usage.at({"1970-01", "chem", UserId{5}});
  EXPECT_EQ(used.cpu_seconds, 2 * 100 + 3 * 3600);
  EXPECT_EQ(used.billed_seconds, 2 * 100 + 10 * 3600);
}

TEST(History, TakesThePeakOfMemoryFromTheSteps) {
  std::vector<model::Job> jobs;
  ASSERT_TRUE(read_into(
      "JobIDRaw|User|Account|State|Submit|Start|End|NodeList|AllocTRES|MaxRSS|NTasks|NNodes\n"
      "1|kim||COMPLETED|1|2|3|n[1-2]|cpu=6|||2\n"
      "1.batch|||COMPLETED|1|2|3|n1|cpu=3|4096K|1|1\n"
      "1.0|||COMPLETED|1|2|3|n[1-2]|cpu=6|2M|6|2\n",
      jobs));
  EXPECT_EQ(jobs.at(0).attempt().usage.peak_memory_bytes, 6 * kMiB);
}

TEST(History, AnArrayHasOneSpecAndEachElementItsOwnValues) {
  std::vector<model::Job> jobs;
  ASSERT_TRUE(
      read_into("JobID|JobIDRaw|User|Account|State|Submit|Start|End|NodeList|AllocTRES|Partition\n"
                "12_0|15|kim||COMPLETED|1|2|3|n1|cpu=1|a\n"
                "12_1|13|kim||COMPLETED|1|2|3|n1|cpu=1|b\n"
                "12_[2-9]|12|kim||CANCELLED|1|None|3|None assigned||a\n",
                jobs));
  ASSERT_EQ(jobs.size(), 3U);
  EXPECT_EQ(jobs[1].name, (model::JobName{JobId{12}, 1}));
  EXPECT_EQ(jobs[1].spec().queue, "b");
  EXPECT_EQ(jobs[2].spec().comment, "12_[2-9] in Slurm");
  EXPECT_TRUE(jobs[0].revision.submitted);
  EXPECT_FALSE(jobs[1].revision.submitted || jobs[2].revision.submitted);
}

TEST(History, RefusesOutputThatLacksAColumn) {
  std::vector<model::Job> jobs;
  EXPECT_EQ(read_into("JobID|User\n", jobs).error().cause, "its heading has no column JobIDRaw");
}

TEST(History, DamagedLinesGiveNoJobThatEndsBeforeItStarts) {
  const Strings telling{"|", "\n", "-", ":", "[", "0", "4294967295", "1e300", "T", ""};
  std::minstd_rand random(1);
  for (int i = 0; i < 2000; ++i) {
    std::string text = kSacct;
    text.replace(random() % text.size(), random() % 4, telling[random() % telling.size()]);
    std::vector<model::Job> jobs;
    static_cast<void>(read_into(text, jobs));
    for (const model::Job& job : jobs) ASSERT_LE(job.attempt().started, job.ended);
  }
}

}  // namespace
}  // namespace muster::importer
