#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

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

TEST_F(RebootTest, ItRaisesNoAlertHoweverLongTheNodesWait) {
  const Strings all{"n1", "n2", "n3"};
  const auto well = [&] {
    return protocol::HealthStatus{{{"mount", "/home", health::Status::kOk}}, now_};
  };
  const auto wait = [&](Duration length, const std::string& away) {
    for (; length > 0s; length -= 15s) {
      for (const std::string& node : all) {
        if (node != away) cluster_.on_health(node, well(), now_);
      }
      pass_time(15s);
    }
  };
  for (const std::string& node : all)
    cluster_.on_hello(node, {"first", {2, 1000, 0}, "", {}, well()}, now_);
  const JobId wide = submit({.components = {{.nodes = 3}}});
  settle();
  for (const char* node : {"n2", "n3", "n1"}) report(wide, node);
  ASSERT_TRUE(call(kRoot, protocol::RebootNodes{all, "kernel", /*drains=*/true}));
  wait(1h, "");
  for (const std::string& node : all) report(wide, node, exited(0));
  for (const std::string& node : all) {
    EXPECT_THAT(switch_nodes(), testing::ElementsAre("off " + node, "on " + node));
    wait(5min, node);  // Longer than a node may be silent.
    cluster_.on_hello(node, {"second", {2, 1000, 0}, "", {}, well()}, now_);
  }
  wait(1min, "");
  EXPECT_EQ(std::ranges::count(archive_.log, "rebooted as ordered, and its checks pass",
                               &model::LogEntry::text),
            3);
  for (const model::LogEntry& entry : archive_.log)
    EXPECT_NE(entry.level, model::LogEntry::Level::kAlert) << entry.text;
}

/// Plays three nodes that obey their power commands, while the controller restarts now and then.
/// A restart loses the commands that have not been carried out, and the answers to those that have.
RC_GTEST_PROP(Reboots, EachNodeIsRebootedInTurnWhateverTheControllerForgets, ()) {
  const config::Config config{.nodes = {{"n1"}, {"n2"}, {"n3"}}, .power = {.command = {"switch"}}};
  struct Machine {
    bool is_on = true;
    bool is_connected = false;
    int boots = 0;
  };
  std::map<std::string, Machine> machines{{"n1", {}}, {"n2", {}}, {"n3", {}}};
  MemoryArchive archive;
  Instant now{1h};
  std::optional<Cluster> cluster(std::in_place, config, archive, store::Snapshot{}, now);
  const auto save = [&] {
    while (cluster->needs_pass()) cluster->run_pass(now);
    archive.save(cluster->changes());
    cluster->on_saved();
  };
  const auto obey = [&](const PowerCommand& command) {
    Machine& machine = machines.at(command.node);
    if (command.action != PowerCommand::Action::kAsk) {
      const bool is_on = command.action == PowerCommand::Action::kOn;
      if (!std::exchange(machine.is_on, is_on) && is_on) ++machine.boots;
    }
    if (!machine.is_on && std::exchange(machine.is_connected, false))
      cluster->on_disconnected(command.node, 0s, now);
    cluster->on_switched(command, machine.is_on, now);
  };
  const auto connect = [&] {
    for (auto& [name, machine] : machines) {
      if (machine.is_on && !std::exchange(machine.is_connected, true))
        cluster->on_hello(name, {std::to_string(machine.boots), {2, 1000, 0}}, now);
    }
  };
  connect();
  RC_ASSERT(
      cluster->on(kRoot, protocol::RebootNodes{{"n1", "n2", "n3"}, "", true}, now).has_value());

  const auto restarts = *rc::gen::container<std::set<int>>(3, rc::gen::inRange(0, 16));
  for (int step = 0; step < 400; ++step) {
    cluster->on_tick(15s, now = now + 15s);
    save();
    const bool is_restarted = restarts.contains(step);
    for (const PowerCommand& command : cluster->take_power_commands()) {
      if (!is_restarted || *rc::gen::arbitrary<bool>()) obey(command);
    }
    if (is_restarted) {
      cluster.emplace(config, archive, archive.load(), now);
      for (auto& [name, machine] : machines) machine.is_connected = false;
    }
    connect();
    RC_ASSERT(std::ranges::count_if(machines, [](const auto& one) { return !one.second.is_on; }) <
              2);
  }
  const auto listed = cluster->on(kRoot, protocol::ListNodes{}, now);
  for (const protocol::NodeView& node : listed->nodes) {
    RC_ASSERT(node.state + node.reason == "idle");
    RC_ASSERT(machines.at(node.name).boots == 1);
  }
}

}  // namespace
}  // namespace muster::controller
