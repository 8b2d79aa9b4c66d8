#include "controller/replay/replay.h"

#include <gmock/gmock.h>

#include <array>
#include <random>

namespace muster::controller {
namespace {

PastJob past(Duration at, std::uint32_t cpus, Duration length, Duration limit) {
  return {{at}, length, {}, {.components = {{.tasks = cpus}}, .time_limit = limit}};
}

TEST(Replay, ScoresAScheduleThatIsKnown) {
  config::Config config{.nodes = {{"a", {2}}, {"b", {2}}},
                        .policy = {.order = schedule::QueueOrder::kFcfs}};
  const std::array jobs{past(0s, 3, 100s, 200s), past(10s, 4, 50s, 50s), past(20s, 1, 5s, 60s),
                        past(30s, 5, 1s, 1s)};
  const ReplayScore plain = replay(config, jobs);
  EXPECT_EQ(plain.jobs, 3U);
  EXPECT_EQ(plain.left_out, 1U);
  EXPECT_EQ(plain.sum_wait, 90s + 130s);
  EXPECT_EQ(plain.wide_sum_wait, 90s);
  EXPECT_DOUBLE_EQ(plain.bounded_slowdown, (1 + 140.0 / 50 + 135.0 / 10) / 3);
  EXPECT_DOUBLE_EQ(plain.utilisation, 505.0 / (4 * 155));
  config.policy.order = schedule::QueueOrder::kEasy;
  EXPECT_EQ(replay(config, jobs).sum_wait, 90s);
}

TEST(Replay, GoesOnAfterYearsWithNoJob) {
  const std::array jobs{past(0s, 1, 1s, 1s), past(20'000h, 1, 1s, 1s)};
  EXPECT_EQ(replay({.nodes = {{"a", {1}}}}, jobs).jobs, 2U);
}

TEST(Replay, ABackgroundJobIsPreemptedAndLosesNoWork) {
  const config::Config config{
      .nodes = {{"a", {2}}},
      .policy = {.queues = {{"main"}, {.name = "idle", .is_background = true}}}};
  std::array jobs{past(0s, 2, 100s, 200s), past(10s, 1, 50s, 50s)};
  jobs[0].spec.queue = "idle";
  const ReplayScore score = replay(config, jobs);
  EXPECT_EQ(score.preemptions, 1U);
  EXPECT_EQ(score.sum_wait, 50s);
}

TEST(Replay, ASuspendedGuestDoesNoWorkAndItsOwnerWaitsForTheGraceTime) {
  const config::Config config{
      .nodes = {{"a", {2}}},
      .policy = {.queues = {{"main"}, {.name = "idle", .is_background = true, .suspends = true}}}};
  std::array jobs{past(0s, 2, 100s, 100s), past(10s, 1, 50s, 50s)};
  jobs[0].spec.queue = "idle";
  const ReplayScore score = replay(config, jobs);
  EXPECT_EQ(score.preemptions, 1U);
  EXPECT_EQ(score.sum_wait, 60s + 50s);
}

/// Each case gives how many users each group has. Every user submits as much.
class SaturatedCluster : public testing::TestWithParam<std::array<std::uint32_t, 3>> {};

TEST_P(SaturatedCluster, GivesGroupsTheirSharesHoweverMuchEachSubmits) {
  constexpr std::array kShares{30.0, 2.5, 1.0};
  config::Config config{.nodes = {{"pool", {48}}},
                        .policy = {.overdue_after = 24h, .has_fair_share = true}};
  std::minstd_rand random(GetParam()[0]);
  std::vector<PastJob> jobs;
  for (std::uint32_t group = 0; group < 3; ++group) {
    const std::string name = std::to_string(group);
    config.policy.groups.push_back({name, kShares.at(group)});
    // The first group's backlog must outlast the run, and the others' are far beyond their shares.
    for (std::uint32_t i = 0; i < (group == 0 ? 1900 : 150 * GetParam().at(group)); ++i) {
      const Duration limit = (1 + random() % 2) * 2h;
      PastJob& job =
          jobs.emplace_back(past(0s, 1U << random() % 4, limit - random() % 100 * 1min, limit));
      job.user_info.user = UserId{100 * group + i % GetParam().at(group)};
      job.spec.account = name;
    }
  }
  std::ranges::shuffle(jobs, random);
  const ReplayScore score = replay(config, jobs, {12 * 24h});
  EXPECT_GT(score.utilisation, 0.9);
  const double all = score.utilisation * 48 * 12 * 24;
  for (std::uint32_t group = 0; group < 3; ++group) {
    const double due = all * kShares.at(group) / 33.5;
    EXPECT_NEAR(score.groups.at(std::to_string(group)).cpu_hours, due, due / 10) << group;
  }
}

INSTANTIATE_TEST_SUITE_P(Replay, SaturatedCluster,
                         testing::Values(std::array{1U, 1U, 8U}, std::array{3U, 6U, 1U}));

}  // namespace
}  // namespace muster::controller
