#include "schedule/workload.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::schedule {
namespace {

TEST(Workload, OrdersAndCleansJobsAsTheArchivesUsersDo) {
  const auto workload = parse_workload(
      "\xEF\xBB\xBF; MaxProcs: 8\r\n; MaxNodes: 2\r\n; UnixStartTime: 1000\r\n\r\n"
      "3 50 0 90 4 -1 -1 -1 60 -1 1 7 2 -1 1 -1 -1 -1\r\n"
      "2 50 0 10.5 4 1.5 -1 2 60 -1 0 -1 -1 -1 -1 -1 -1 -1\r\n"
      "4 60 0 10 4 -1 -1 2 -1 -1 1 7 2 -1 1 -1 -1 -1\r\n",
      "t.swf");
  ASSERT_TRUE(workload);
  EXPECT_EQ(workload->cpus, 8U);
  EXPECT_EQ(workload->start, Instant{1000s});
  EXPECT_EQ(workload->unusable, 1U);
  ASSERT_EQ(workload->jobs.size(), 2U);
  EXPECT_EQ(workload->jobs[0].cpus, 2U);
  EXPECT_EQ(workload->jobs[1].cpus, 4U);
  EXPECT_EQ(workload->jobs[1].length, 60s);
}

TEST(Workload, NamesTheLineThatIsWrong) {
  EXPECT_EQ(parse_workload("; c\n1 2 3\n", "t.swf").error().place, "t.swf:2");
  EXPECT_THAT(parse_workload("1 nan 0 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1", "t").error().cause,
              testing::HasSubstr("field 2"));
}

RC_GTEST_PROP(Workload, GivesOnlyJobsThatCanRun, ()) {
  std::string line;
  for (int i = 0; i < 18; ++i)
    line += *rc::gen::element<std::string>("-1 ", "0 ", "3 ", "7.5\t", "60 ", "3999999999 ");
  const Workload workload = parse_workload(line, "t").value();
  RC_ASSERT(workload.jobs.size() + workload.unusable == 1U);
  for (const TracedJob& job : workload.jobs)
    RC_ASSERT(job.cpus > 0U && job.length > 0s && job.length <= job.limit && job.submitted >= 0s);
}

}  // namespace
}  // namespace muster::schedule
