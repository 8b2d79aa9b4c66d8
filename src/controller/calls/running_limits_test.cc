#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "controller/cluster_fixture.h"

namespace muster::controller {
namespace {

class RunningLimitTest : public ClusterTest {
 protected:
  JobId queue_on(std::uint32_t nodes, Duration limit) {
    const JobId id =
        submit({.components = {{.nodes = nodes, .exclusive = true}}, .time_limit = limit});
    settle();
    return id;
  }

  Result<protocol::Done> set_limit(const Caller& who, const model::JobNames& jobs, Duration limit) {
    return call(who, protocol::ChangeJobs{jobs, model::SpecChange::of({.time_limit = limit})});
  }

  std::string refusal_of(JobId id, Duration limit) {
    const auto done = set_limit(kAda, {{id}}, limit);
    return done ? "" : done.error().cause;
  }

  void add_policy(const std::string& toml) {
    const auto config = config::parse_config(
        "controller = 'head'\ntime_zone = 'UTC'\n[[nodes]]\nnames = 'n[1-3]'\n" + toml, "t", "/");
    ASSERT_TRUE(config) << config.error().text();
    ASSERT_TRUE(cluster_.reconfigure(*config, now_));
  }

  std::map<JobId, Instant> planned_starts() {
    std::map<JobId, Instant> starts;
    const auto plan = call(kAda, protocol::ShowPlan{});
    for (const protocol::PlannedJob& one : plan->jobs) starts[one.job] = one.start;
    return starts;
  }
};

TEST_F(RunningLimitTest, AnOwnerMayFillTheGapBeforeAWideJobAndAnAdministratorMayDelayIt) {
  const JobId first = queue_on(1, 1h);
  queue_on(2, 3h);
  const JobId wide = queue_on(3, 1h);
  EXPECT_THAT(refusal_of(first, 5h),
              testing::HasSubstr("at most 3h, which is 2h more, as more would delay job 3"));
  EXPECT_EQ(refusal_of(first, 3h), "");
  EXPECT_EQ(explain(wide).expected_start, now_ + 3h);
  ASSERT_TRUE(set_limit(kRoot, {{first}}, 5h));
  EXPECT_EQ(explain(wide).expected_start, now_ + 5h);
  EXPECT_EQ(refusal_of(first, 4h), "");
}

TEST_F(RunningLimitTest, ExtensionsThatAreHarmlessOnlyAloneAreRefusedTogether) {
  const JobId one = queue_on(1, 1h);
  const JobId other = queue_on(1, 1h);
  queue_on(1, 9h);
  queue_on(1, 1h);
  EXPECT_FALSE(set_limit(kAda, {{one}, {other}}, 2h));
  EXPECT_EQ(refusal_of(one, 2h), "");
  EXPECT_THAT(refusal_of(other, 2h), testing::HasSubstr("cannot have more than its 1h"));
}

TEST_F(RunningLimitTest, AnOwnerStaysWithinTheQueuesLimitAndOutOfMaintenance) {
  add_policy("[[queue]]\nname = 'main'\nmax_time = '4h'\n");
  const JobId id = queue_on(1, 1h);
  EXPECT_THAT(refusal_of(id, 5h), testing::HasSubstr("at most 4h"));
  now_ = Instant{1'932'681'600s};  // 2031-03-31 00:00.
  const JobId later = queue_on(1, 1h);
  add_policy("[[maintenance]]\nname = 'pumps'\nfrom = '2031-03-31 02:00'\nfor = '1h'\n");
  EXPECT_THAT(refusal_of(later, 5h), testing::HasSubstr("at most 2h"));
  EXPECT_EQ(refusal_of(later, 2h), "");
}

TEST_F(RunningLimitTest, AnOwnerStaysWithinWhatTheTimeOfDayAllows) {
  now_ = Instant{1'932'681'600s} + 5h;  // 2031-03-31 05:00.
  add_policy("[[period]]\nname = 'day'\nfrom = '08:00'\nuntil = '18:00'\nmax_time = '1h'\n");
  const JobId id = queue_on(1, 2h);
  ASSERT_EQ(job(id).state, model::JobState::kRunning);
  EXPECT_THAT(
      refusal_of(id, 9h),
      testing::HasSubstr("at most 4h, which is 2h more, as the time of day allows no more"));
  EXPECT_NE(refusal_of(id, 4h + 1s), "");
  EXPECT_EQ(refusal_of(id, 4h), "");
  EXPECT_TRUE(set_limit(kRoot, {{id}}, 9h));
}

TEST_F(RunningLimitTest, ANodeThatWasAwayIsToldTheLimitWhenItReturns) {
  const JobId id = queue_on(1, 1h);
  cluster_.on_disconnected("n1", 0s, now_);
  ASSERT_TRUE(call(kAda, protocol::ShiftTimeLimits{{{id}}, 10min, /*is_shorter=*/true}));
  EXPECT_FALSE(call(kAda, protocol::ShiftTimeLimits{{{id}}, 50min, /*is_shorter=*/true}));
  settle();
  hello("n1", "first", {{attempt_id(job(id)), true}});
  std::optional<Duration> told;
  for (const Dispatch& one : cluster_.take_outbox()) {
    if (const auto* order = std::get_if<protocol::SetTimeLimit>(&one.message)) told = order->limit;
  }
  EXPECT_EQ(told, Duration(50min));
}

RC_GTEST_FIXTURE_PROP(RunningLimitTest, NoExtensionByAnOwnerDelaysAPromisedStart, ()) {
  const auto up_to = [](std::uint32_t most) {
    return *rc::gen::resize(100, rc::gen::inRange<std::uint32_t>(1, most + 1));
  };
  for (std::uint32_t left = 2 + up_to(7); left != 0; --left) queue_on(up_to(3), up_to(6) * 1h);
  const std::map<JobId, Instant> promised = planned_starts();
  const auto running = [&] {
    std::vector<JobId> ids;
    for (const auto& [id, one] : archive_.jobs) {
      if (is_under_way(one.state)) ids.push_back(id);
    }
    return ids;
  };
  for (int i = 0; i < 4; ++i) {
    const JobId id = *rc::gen::elementOf(running());
    static_cast<void>(call(kAda, protocol::ShiftTimeLimits{{{id}}, up_to(6) * 30min}));
    settle();
  }
  // The real starts are what counts, as every job runs to its limit.
  while (!running().empty()) {
    for (const JobId id : running()) {
      if (*job(id).attempt().started + *job(id).time_limit() > now_) continue;
      for (const std::string& node : nodes_of(job(id).attempt()))
        cluster_.on_report(node, {attempt_id(job(id)), true, exited(0)}, now_);
    }
    settle();
    for (const JobId id : running()) {
      const Strings nodes = nodes_of(job(id).attempt());
      for (const std::string& node : std::span(nodes).subspan(1)) report(id, node);
    }
    now_ = now_ + 30min;
  }
  for (const auto& [id, start] : promised) {
    RC_ASSERT(job(id).attempt().started.has_value());
    RC_ASSERT((start - *job(id).attempt().started).count() >= 0);
  }
}

}  // namespace
}  // namespace muster::controller
