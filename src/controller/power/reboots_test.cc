#include "controller/cluster_fixture.h"

namespace muster::controller {
namespace {

class RebootTest : public ClusterTest {
 protected:
  RebootTest() {
    config::Config config = cluster_.config();
    config.power.command = {"switch"};
    EXPECT_TRUE(cluster_.reconfigure(config, now_));
  }

  /// Carries out the power commands of the next seconds, and gives them as "off n1".
  Strings switch_nodes() {
    Strings done;
    for (int i = 0; i < 4; ++i) {
      pass_time(1s);
      for (const PowerCommand& command : cluster_.take_power_commands()) {
        const bool is_on = command.action == PowerCommand::Action::kOn;
        done.push_back((is_on ? "on " : "off ") + command.node);
        cluster_.on_disconnected(command.node, 0s, now_);
        cluster_.on_switched(command, is_on, now_);
      }
    }
    return done;
  }
};

TEST_F(RebootTest, TheNextNodeWaitsUntilTheLastHasPassedItsChecks) {
  ASSERT_TRUE(call(kRoot, protocol::RebootNodes{{"n1", "n2"}}));
  EXPECT_THAT(switch_nodes(), testing::ElementsAre("off n1", "on n1"));
  const protocol::HealthStatus checking{
      {{"mount", "/home", health::Status::kPending, "", health::Need::kHold}}, now_};
  cluster_.on_hello("n1", {"second", {2, 1000, 0}, "", {}, checking}, now_);
  EXPECT_THAT(switch_nodes(), testing::IsEmpty());
  cluster_.on_health("n1", {{{"mount", "/home", health::Status::kOk}}, now_}, now_);
  EXPECT_THAT(switch_nodes(), testing::ElementsAre("off n2", "on n2"));
  EXPECT_FALSE(call(kRoot, protocol::CancelReboots{{"n1"}})->count);
}

TEST_F(RebootTest, ANodeThatIsNotDrainedIsCaughtBetweenTwoJobs) {
  const model::JobSpec spec{.components = {{.features = {"xeon"}, .exclusive = true}}};
  const JobId first = submit(spec);
  const JobId second = submit(spec);
  settle();
  ASSERT_TRUE(call(kRoot, protocol::RebootNodes{{"n3"}}));
  EXPECT_THAT(switch_nodes(), testing::IsEmpty());
  EXPECT_THAT(report(first, "n3", exited(0)), testing::IsEmpty());
  EXPECT_THAT(switch_nodes(), testing::ElementsAre("off n3", "on n3"));
  hello("n3", "second");
  settle();
  EXPECT_EQ(job(second).state, model::JobState::kRunning);
}

}  // namespace
}  // namespace muster::controller
