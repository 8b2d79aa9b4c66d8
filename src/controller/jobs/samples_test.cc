// Usage as the nodes report it, while a job runs and when they let go of it.
#include "controller/cluster_fixture.h"

namespace muster::controller {
namespace {

class SamplesTest : public ClusterTest {
 protected:
  SamplesTest() {
    settle();
    report(id_, "n2");
  }

  static model::Profile profile_of(Duration length, Duration cpu_time) {
    model::Profile profile;
    profile.series.extend(length, {cpu_time});
    return profile;
  }

  void sample(const std::string& node, Duration length, Duration cpu_time) {
    cluster_.on_message(node,
                        protocol::UsageSample{
                            {id_, job(id_).last_attempt}, {cpu_time}, profile_of(length, cpu_time)},
                        now_);
  }

  model::Attempt shown() const { return explain(id_).view.job.attempt(); }
  model::UsageSeries series() { return call(kAda, protocol::ShowProfile{{id_}})->profile.series; }

  JobId id_ = submit({.components = {{.nodes = 2}}, .requeue = false});
};

TEST_F(SamplesTest, EachReplacesTheLastAndNoneIsSaved) {
  pass_time(10s);
  sample("n1", 5s, 5s);
  sample("n1", 10s, 10s);
  sample("n2", 8s, 4s);
  sample("n3", 10s, 1h);
  EXPECT_TRUE(cluster_.changes().empty());
  pass_time(10s);
  EXPECT_EQ(shown().usage.cpu_time, 14s);
  EXPECT_EQ(efficiency(shown()), 0.7);
  EXPECT_EQ(series().length, 8s);
}

TEST_F(SamplesTest, AnOutcomeReplacesItsNodesSampleAndALostNodesStands) {
  pass_time(10s);
  sample("n1", 10s, 10s);
  sample("n2", 10s, 4s);
  hello("n2", "second");
  protocol::Outcome outcome = exited(1);
  outcome.usage = {12s};
  outcome.profile = profile_of(12s, 12s);
  report(id_, "n1", outcome);
  ASSERT_TRUE(is_over(job(id_).state));
  EXPECT_EQ(job(id_).attempt().usage.cpu_time, 16s);
  EXPECT_EQ(shown().usage.cpu_time, 16s);
  EXPECT_NEAR(in_seconds(series().points.at(0).cpu_time), 1.4, 0.01);
}

TEST_F(SamplesTest, ALateResultReplacesTheFirstNodesSample) {
  pass_time(10s);
  sample("n1", 10s, 10s);
  sample("n2", 10s, 4s);
  cluster_.on_disconnected("n1", 0s, now_);
  ASSERT_TRUE(call(kRoot, protocol::MarkNodes{protocol::MarkNodes::Mark::kPoweredOff, {"n1"}}));
  report(id_, "n2", {{.was_stopped = true}});
  ASSERT_EQ(job(id_).state, model::JobState::kFailed);

  protocol::Outcome outcome = exited(0);
  outcome.usage = {12s};
  for (int repeat = 0; repeat < 2; ++repeat) report(id_, "n1", outcome);
  EXPECT_EQ(job(id_).state, model::JobState::kCompleted);
  EXPECT_EQ(job(id_).attempt().usage.cpu_time, 16s);
}

}  // namespace
}  // namespace muster::controller
