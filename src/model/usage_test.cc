#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "model/profile.h"
#include "model/usage_advice.h"

namespace muster::model {
namespace {

Duration cpu_time_in(const UsageSeries& series) {
  Duration sum{};
  for (const UsageSeries::Point& point : series.points) sum += point.cpu_time;
  return sum;
}

/// Also gives the CPU time that went into it.
std::pair<UsageSeries, Duration> any_series() {
  UsageSeries series;
  Duration used{};
  const std::int64_t longest = *rc::gen::element<std::int64_t>(2000, 40'000, 90'000'000);
  for (int samples = *rc::gen::inRange(1, 200); samples > 0; --samples) {
    const Duration more(*rc::gen::inRange<std::int64_t>(0, 1'000'000));
    const Duration pause(*rc::gen::inRange<std::int64_t>(series.points.empty() ? 1 : 0, longest));
    series.extend(series.length + pause, {.cpu_time = more, .memory_kib = 7});
    used += more;
  }
  return {series, used};
}

RC_GTEST_PROP(UsageSeries, StaysBoundedAndLosesNothing, ()) {
  auto [series, used] = any_series();
  RC_ASSERT(series.is_whole());
  RC_ASSERT(cpu_time_in(series).count() == used.count());
  RC_ASSERT(series.points.back().memory_kib == 7U);

  const auto [other, used_there] = any_series();
  series += other;
  RC_ASSERT(series.is_whole());
  RC_ASSERT(cpu_time_in(series).count() == (used + used_there).count());
  RC_ASSERT(series.points.front().memory_kib == 14U);
}

TEST(UsageSeries, ASampleIsSpreadOverTheTimeThatItCovers) {
  UsageSeries series;
  series.extend(500ms, {.cpu_time = 500ms});
  series.extend(2500ms, {.cpu_time = 4s});
  ASSERT_EQ(series.points.size(), 3U);
  EXPECT_EQ(series.points[0].cpu_time, 1500ms);
  EXPECT_NEAR(in_seconds(series.points[1].cpu_time), 2, 0.002);
  EXPECT_EQ(series.span_of(2), 500ms);
}

TEST(Profile, WhatANodeSendsIsNotTrusted) {
  EXPECT_TRUE(bounded(Profile{{.doublings = 70, .length = 1s, .points = {{}}}}, "n1").empty());
  EXPECT_TRUE(bounded(Profile{{.length = 1h, .points = {{}}}}, "n1").empty());
  const Profile taken = bounded(Profile{{.length = 1s, .points = {{}}}, {{.node = "n2"}}}, "n1");
  EXPECT_EQ(taken.tasks.at(0).node, "n1");
}

TEST(Profile, HistoryKeepsTheTasksThatStandOut) {
  Profile profile;
  for (std::uint32_t rank = 0; rank < 100; ++rank)
    profile.tasks.push_back(
        {.name = {.rank = rank}, .usage = {Duration(rank), rank == 50 ? 9U : 1U}});
  const Profile kept = for_history(profile);
  std::vector<std::uint32_t> ranks;
  ranks.reserve(kept.tasks.size());
  for (const TaskUsage& task : kept.tasks) ranks.push_back(*task.name.rank);
  EXPECT_THAT(ranks, testing::IsSupersetOf({0U, 50U, 99U}));
  EXPECT_EQ(ranks.size() + kept.tasks_left_out, 100U);
  EXPECT_EQ(ranks.size(), 16U);
}

Job job_that_used(Usage usage, Duration ran, resource::Amounts given, Duration limit) {
  const auto spec = std::make_shared<const JobSpec>(JobSpec{.time_limit = limit});
  Job job;
  job.revision = {.submitted = spec, .current = spec};
  job.state = JobState::kCompleted;
  job.attempts.push_back({.started = Instant{1h},
                          .ended = Instant{1h + ran},
                          .allocation = {{"n1", 1, std::move(given)}},
                          .status = ExitStatus{},
                          .usage = usage});
  return job;
}

TEST(UsageAdvice, ARequestThatWasFarTooLargeIsCut) {
  Job job = job_that_used({41s, 312 * kMiB}, 41s, {4, 2048}, 10min);
  EXPECT_EQ(usage_line(job, {}),
            "used 312.0 MiB of 2.0 GiB, 41s of 10m and 25% of 4 CPUs; "
            "next time ask for 400.0 MiB, 3m and 1 CPU");
  job.state = JobState::kFailed;
  EXPECT_EQ(usage_line(job, {}), "used 312.0 MiB of 2.0 GiB, 41s of 10m and 25% of 4 CPUs");
}

TEST(UsageAdvice, AFairRequestStandsAndATightOneGrows) {
  EXPECT_THAT(usage_line(job_that_used({2h, 1400 * kMiB}, 1h, {4, 2048}, 2h), {}),
              testing::EndsWith("50% of 4 CPUs"));
  EXPECT_THAT(usage_line(job_that_used({4h, 2000 * kMiB}, 58min, {4, 2048}, 1h), {}),
              testing::EndsWith("ask for 3.0 GiB and 1h30m"));
}

}  // namespace
}  // namespace muster::model
