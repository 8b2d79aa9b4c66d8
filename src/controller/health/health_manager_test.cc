// Drives a whole Cluster against model nodes, on a simulated clock.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "base/host_list.h"
#include "controller/cluster.h"
#include "controller/replay/memory_archive.h"
#include "model/state_machine.h"

namespace muster::controller::health_test {
namespace {

using health::Need;
using health::Reading;
using health::Status;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

const Caller kAdmin{UserId{0}, true};
const Reading kRoomy{"space", "/home"};
const std::vector<Reading> kHung{
    {"space", "/home", Status::kPending},
    {"mount-hang", "/home", Status::kFailing, "/home did not answer in 5s", Need::kHold, true}};
const Reading kBadLink{"infiniband", "", Status::kFailing, "port 1 is down", Need::kDrain};

/// Each node reports every 30 s, at a moment of its own, and takes a minute to boot.
class SimulatedSite {
 public:
  struct Node {
    std::vector<Reading> readings{kRoomy};
    bool is_up = true;
    bool can_boot = true;
    bool reports = true;
    bool has_power = true;
    std::optional<Instant> boots_at;
    int power_cuts = 0;
    int phase = 0;
  };

  SimulatedSite(int count, unsigned seed = 1, const std::string& more = "") : random(seed) {
    config =
        config::parse_config(
            fmt::format(
                "controller = 'head'\nlogin_hosts = 'login'\n[[nodes]]\nnames = 'n[1-{}]'\n{}{}",
                count, kPowerSettings, more),
            "muster.toml", "/")
            .value();
    for (const std::string& name : config.agent_hosts())
      nodes[name].phase = static_cast<int>(random() % 30);
    restart();
  }

  void restart() {
    cluster.emplace(config, archive, archive.load(), now);
    for (const auto& [name, node] : nodes) {
      if (node.is_up) hello(name);
    }
    settle();
  }

  void kill(const std::string& name) {
    nodes[name].is_up = false;
    cluster->on_disconnected(name, 0ms, now);
  }

  void pass(Duration length) {
    for (const Instant end = now + length; now < end;) {
      now = now + 1s;
      for (auto& [name, node] : nodes) {
        if (node.boots_at && now >= *node.boots_at) boot(name);
        if (node.is_up && node.reports && now.since_epoch / 1s % 30 == node.phase)
          cluster->on_health(name, {node.readings, now}, now);
      }
      cluster->on_tick(1s, now);
      settle();
    }
  }

  JobId submit(model::JobSpec job = {}) {
    job.workdir = "/";
    const JobId id =
        cluster->on(kAdmin, {std::to_string(++tokens_), job, {"true"}}, now).value().id;
    settle();
    return id;
  }

  protocol::JobView job(JobId id) const {
    return cluster->on(kAdmin, protocol::Explain{{id}}, now)->view;
  }

  Strings alerts() const {
    Strings texts;
    for (const model::LogEntry& entry : archive.log) {
      if (entry.level == model::LogEntry::Level::kAlert)
        texts.push_back(fmt::format("{}: {}", fold_hosts(entry.nodes), entry.text));
    }
    return texts;
  }

  std::string in_state(const std::string& state) const {
    Strings names;
    const auto list = cluster->on(kAdmin, protocol::ListNodes{}, now);
    for (const protocol::NodeView& view : list->nodes) {
      if (view.state == state) names.push_back(view.name);
    }
    return fold_hosts(names);
  }

  std::size_t drained_by_muster() const {
    return static_cast<std::size_t>(std::ranges::count_if(
        archive.load().nodes,
        [](const store::NodeRecord& node) { return node.drained_for && !node.drained_by; }));
  }

  int power_cuts() const {
    int total = 0;
    for (const auto& [name, node] : nodes) total += node.power_cuts;
    return total;
  }

  std::minstd_rand random;
  config::Config config;
  MemoryArchive archive;
  std::optional<Cluster> cluster;
  std::map<std::string, Node> nodes;
  Instant now{500'000h};

 private:
  static constexpr const char* kPowerSettings = "[power]\ncommand = 'switch'\n";

  void hello(const std::string& name) {
    const Node& node = nodes[name];
    std::vector<protocol::Report> attempts;
    for (const auto& [id, record] : cluster->state().live_jobs()) {
      if (node.power_cuts == 0 &&
          std::ranges::count(record.attempt().allocation, name, &model::NodeAllocation::node) != 0)
        attempts.push_back({{id, record.last_attempt}, true});
    }
    cluster->on_hello(name,
                      {std::to_string(node.power_cuts),
                       {2, 1000, 2},
                       "",
                       attempts,
                       protocol::HealthStatus{node.readings, now}},
                      now);
  }

  void boot(const std::string& name) {
    Node& node = nodes[name];
    node.boots_at.reset();
    node.is_up = node.can_boot;
    if (node.is_up) hello(name);
  }

  void obey(const PowerCommand& command) {
    Node& node = nodes[command.node];
    if (command.action == PowerCommand::Action::kOn) {
      node.has_power = true;
      node.boots_at = now + 1min;
    } else if (command.action != PowerCommand::Action::kAsk) {
      node.has_power = false;
      node.boots_at.reset();
      ++node.power_cuts;
      if (node.is_up) kill(command.node);
    }
    cluster->on_switched(command, node.has_power, now);
  }

  void settle() {
    while (cluster->needs_pass()) cluster->run_pass(now);
    archive.save(cluster->changes());
    cluster->on_saved();
    cluster->take_outbox();
    for (const PowerCommand& command : cluster->take_power_commands()) obey(command);
  }

  int tokens_ = 0;
};

std::string node_name(int number) { return fmt::format("n{}", number); }

TEST(HealthManager, AMountThatHangsOn82Of172NodesIsOneIncidentAndNoReboot) {
  for (unsigned seed = 1; seed <= 2; ++seed) {
    SimulatedSite site(172, seed);
    for (int i = 1; i <= 82; ++i) site.nodes[node_name(i)].readings = kHung;
    site.pass(6min);
    EXPECT_EQ(site.in_state("idle"), "n[83-172]");
    site.restart();
    site.pass(6min);
    for (auto& [name, node] : site.nodes) node.readings = {kRoomy};
    site.pass(3min);
    EXPECT_THAT(site.alerts(),
                ElementsAre(testing::AllOf(testing::StartsWith("n[1-82]: /home did not answer"),
                                           HasSubstr("likely the server"))));
    EXPECT_EQ(site.power_cuts(), 0);
    EXPECT_EQ(site.drained_by_muster(), 0);
    EXPECT_EQ(site.in_state("idle"), "n[1-172]");
  }
}

TEST(HealthManager, NodesThatStayStuckOnceTheServerIsBackAreRebooted) {
  SimulatedSite site(20);
  for (int i = 1; i <= 20; ++i) site.nodes[node_name(i)].readings = kHung;
  site.nodes["login"].readings = kHung;
  site.pass(20min);
  for (int i = 2; i <= 20; ++i) site.nodes[node_name(i)].readings = {kRoomy};
  site.pass(3min);
  EXPECT_EQ(site.power_cuts(), 0);
  site.pass(2min);
  EXPECT_EQ(site.nodes["n1"].power_cuts, 1);
  site.nodes["n1"].readings = {kRoomy};
  site.pass(10min);
  EXPECT_EQ(site.in_state("idle"), "n[1-20]");
  EXPECT_EQ(site.power_cuts(), 1);
}

TEST(HealthManager, ADeadNodeIsFencedAndItsJobRunsAgain) {
  SimulatedSite site(3, 1, "[failures]\nrequeue_after = 'never'\n");
  const JobId id = site.submit();
  site.kill("n1");
  site.pass(4min);
  EXPECT_EQ(site.power_cuts(), 0);
  site.pass(3min);
  EXPECT_EQ(site.power_cuts(), 1);
  EXPECT_EQ(site.job(id).job.restarts, 1);
  EXPECT_EQ(site.in_state("down"), "");
  EXPECT_THAT(site.alerts(), ElementsAre("n1: it has stopped answering"));
}

TEST(HealthManager, ALatecomerIsCountedAndAFaultThatSpreadsHasASecondAlert) {
  SimulatedSite site(20, 1, "[health]\nreboot_after = 'never'\n");
  for (const char* name : {"n1", "n2"}) {
    site.kill(name);
    site.pass(5min);
  }
  EXPECT_THAT(site.alerts(), ElementsAre("n1: it has stopped answering"));
  std::uint32_t failures = 0;
  for (const model::LogEntry& entry : site.archive.log) failures += entry.failures;
  EXPECT_EQ(failures, 2U);
  site.kill("n3");
  site.pass(5min);
  EXPECT_THAT(site.alerts().back(), testing::StartsWith("n[1-3]: it has stopped answering; as 3"));
}

TEST(HealthManager, ANodeThatWillNotBootIsGivenUpOn) {
  SimulatedSite site(3);
  site.nodes["n1"].can_boot = false;
  site.kill("n1");
  site.pass(2h);
  EXPECT_EQ(site.power_cuts(), 2);
  EXPECT_THAT(site.alerts(),
              ElementsAre("n1: it has stopped answering", HasSubstr("did not come up")));
  site.nodes["n1"].can_boot = true;
  site.cluster
      ->on(kAdmin, protocol::MarkNodes{protocol::MarkNodes::Mark::kResumed, {"n1"}}, site.now)
      .value();
  site.pass(5min);
  EXPECT_EQ(site.in_state("idle"), "n[1-3]");
}

TEST(HealthManager, ManyDeadNodesAndThoseThatAnAdminHasTakenOutAreLeftAlone) {
  SimulatedSite site(20);
  site.cluster->on(kAdmin, protocol::MarkNodes{{}, {"n20"}, "new fan"}, site.now).value();
  site.kill("n20");
  site.kill("n19");
  site.pass(31s);
  site.cluster
      ->on(kAdmin, protocol::MarkNodes{protocol::MarkNodes::Mark::kPoweredOff, {"n19"}}, site.now)
      .value();
  site.pass(20min);
  for (int i = 1; i <= 9; ++i) site.kill(node_name(i));
  site.pass(30min);
  EXPECT_EQ(site.power_cuts(), 0);
  EXPECT_THAT(site.alerts(),
              ElementsAre(testing::StartsWith("n[1-9]: it has stopped answering; as 9 of 20")));
}

TEST(HealthManager, ANodeThatHasLostAGpuIsRebootedOnlyWhenIdleAndNotForEver) {
  SimulatedSite site(3);
  const JobId id = site.submit();
  site.nodes["n1"].readings = {{"gpus", "", Status::kFailing, "Xid 79", Need::kNothing, true, 1}};
  site.pass(20min);
  EXPECT_EQ(site.power_cuts(), 0);
  site.cluster->on_report(
      "n1", {{id, model::AttemptNumber{1}}, true, protocol::Outcome{.status = ExitStatus{}}},
      site.now);
  site.pass(1h);
  EXPECT_EQ(site.power_cuts(), 3);
  EXPECT_THAT(site.alerts(), ElementsAre("n1: Xid 79", HasSubstr("given up after 3 power cycles")));
  EXPECT_EQ(site.cluster->on(kAdmin, protocol::ListNodes{}, site.now)->nodes[0].total.gpus, 1);
}

TEST(HealthManager, AHotRoomIsSwitchedOffAndWokenOnlyOnceItHasCooled) {
  SimulatedSite site(3, 1, "[room]\nhosts = 'login'\nfile = '/room'\n");
  const JobId id = site.submit({.time_limit = 1h});
  const auto room = [&](Status status, Need need, Duration length) {
    site.nodes["login"].readings = {{"room", "", status, "the room", need}};
    site.pass(length);
  };
  room(Status::kFailing, Need::kSlow, 10min + 30s);
  const Duration given = site.job(id).job.attempt().pacing.given(site.now);
  EXPECT_TRUE(given >= 5min && given <= 5min + 15s);
  room(Status::kFailing, Need::kFreeze, 1min);
  EXPECT_EQ(site.job(id).job.state, model::JobState::kSuspended);
  room(Status::kFailing, Need::kPowerOff, 5min);
  EXPECT_EQ(site.in_state("off"), "n[1-3]");
  room(Status::kUnknown, Need::kNothing, 1h);
  site.restart();
  room(Status::kOk, Need::kNothing, 35min);
  EXPECT_EQ(site.in_state("off"), "n[1-3]");
  site.pass(10min);
  EXPECT_EQ(site.job(id).job.state, model::JobState::kRunning);
  EXPECT_EQ(site.power_cuts(), 3);
}

TEST(HealthManager, AFrozenJobIsCountedAsSuspended) {
  SimulatedSite site(3);
  site.submit();
  site.nodes["n1"].readings = {{"space", "/data", Status::kFailing, "full", Need::kFreeze}};
  site.pass(1min);
  const auto queue = site.cluster->on(kAdmin, protocol::SurveyJobs{}, site.now)->queues.at(0);
  EXPECT_EQ(queue.suspended, 1U);
  EXPECT_EQ(queue.running, 0U);
}

TEST(HealthManager, BackfillPlansWithTheTimeThatWasGivenBack) {
  SimulatedSite site(1);
  const Instant began = site.now;
  site.submit({.components = {{.exclusive = true}}, .time_limit = 1h});
  const JobId next = site.submit();
  site.cluster->on_health(
      "n1", {{{"space", "/home", Status::kFailing, "", Need::kFreeze}}, site.now}, site.now);
  site.nodes["n1"].reports = false;
  site.pass(1min);
  site.cluster->on_health("n1", {{kRoomy}, site.now}, site.now);
  site.pass(1s);
  EXPECT_EQ(site.cluster->on(kAdmin, protocol::Explain{{next}}, site.now)->expected_start,
            began + 1h + 61s);
}

TEST(HealthManager, ChecksThatStopReportingAreUnknownAndNotHealthy) {
  SimulatedSite site(2);
  site.nodes["n1"].reports = false;
  site.pass(3min);
  EXPECT_THAT(site.alerts(),
              ElementsAre(HasSubstr("n1: unknown: its checks have stopped reporting")));
  EXPECT_EQ(site.in_state("idle"), "n2");
  site.nodes["n1"].reports = true;
  site.pass(1min);
  EXPECT_EQ(site.in_state("idle"), "n[1-2]");
}

TEST(HealthManager, ASlowNodeIsComparedOnlyWithItsLike) {
  SimulatedSite site(5);
  const auto score = [&](int node, const char* model, std::int64_t value) {
    site.nodes[node_name(node)].readings = {{.check = "speed", .message = model, .value = value}};
  };
  for (int i = 1; i <= 3; ++i) score(i, "new", 100 + i);
  score(4, "new", 50);
  score(5, "old", 30);
  site.pass(2min);
  EXPECT_EQ(site.in_state("drained"), "n4");
  score(4, "new", 99);
  site.pass(3min);
  EXPECT_EQ(site.in_state("drained"), "");
}

TEST(HealthManager, AFaultThatComesAndGoesIsOneAlertAndALaterOneHasItsOwn) {
  SimulatedSite site(20);
  for (int round = 0; round < 10; ++round) {
    site.nodes["n1"].readings = {round % 2 == 0 ? kRoomy : kBadLink};
    site.pass(1min);
  }
  EXPECT_THAT(site.alerts(), SizeIs(1));
  site.pass(1h);
  site.nodes["n2"].readings = {kBadLink};
  site.pass(1min);
  EXPECT_THAT(site.alerts(), ElementsAre(testing::StartsWith("n1:"), testing::StartsWith("n2:")));
}

TEST(HealthManager, UnderAnyFaultsTheCapHoldsAnAdminsDrainStaysAndAllElseIsUndone) {
  const std::vector<std::vector<Reading>> fates{
      {kRoomy},
      {kRoomy},
      kHung,
      {kBadLink},
      {{"infiniband", "", Status::kUnknown}},
      {{"space", "/home", Status::kFailing, "full", Need::kFreeze}},
      {{"temperature", "", Status::kFailing, "hot", Need::kSlow}}};
  for (unsigned seed = 1; seed <= 10; ++seed) {
    SCOPED_TRACE(seed);
    SimulatedSite site(8, seed, "[health]\ncap = '25%'\ncool_for = '1m'\nreboot_after = 'never'\n");
    const JobId id = site.submit({.time_limit = 10h});
    std::set<std::string> drained_by_admin;
    for (int step = 0; step < 30; ++step) {
      const std::string name = node_name(1 + static_cast<int>(site.random() % 8));
      site.nodes[name].readings = fates[site.random() % fates.size()];
      if (site.random() % 15 == 0 && drained_by_admin.insert(name).second)
        site.cluster->on(kAdmin, protocol::MarkNodes{{}, {name}, "mine"}, site.now).value();
      site.pass(std::chrono::seconds(1 + site.random() % 60));
      if (site.random() % 10 == 0) site.restart();
      ASSERT_LE(site.drained_by_muster(), 2);
    }
    for (auto& [name, node] : site.nodes) node.readings = {kRoomy};
    site.pass(6min);
    EXPECT_EQ(site.in_state("drained"),
              fold_hosts(Strings(drained_by_admin.begin(), drained_by_admin.end())));
    EXPECT_EQ(site.job(id).job.attempt().pacing.pace, model::Pace::kFull);
    for (const store::NodeRecord& node : site.archive.load().nodes)
      EXPECT_THAT(node.health.faults, IsEmpty());
  }
}

model::Job ended_on(const std::string& node, std::uint32_t user, int code) {
  return {.user = UserId{user},
          .attempts = {{.started = Instant{1s},
                        .ended = Instant{11s},
                        .allocation = {{node}},
                        .stop = model::StopReason::kFinished,
                        .status = ExitStatus{code},
                        .verdict = {code == 0 ? model::Cause::kNone : model::Cause::kAppExit,
                                    "it failed"}}}};
}

TEST(BlackHoles, NeitherOneUsersFailuresNorEverybodysEverywhereBlameANode) {
  BlackHoles holes;
  for (std::uint32_t i = 0; i < 100; ++i) EXPECT_FALSE(holes.on_ended(ended_on("n1", 7, 1)));
  holes = {};
  for (std::uint32_t i = 0; i < 90; ++i)
    EXPECT_FALSE(
        holes.on_ended(ended_on(node_name(static_cast<int>(i % 4)), i, i % 7 == 6 ? 0 : 1)));
}

TEST(Clues, OnlyOneThatBearsOnTheJobEntersItsVerdict) {
  const health::Clue error{model::Cause::kNodeFailure, "logged an uncorrectable error in DIMM B1",
                           Instant{9s}, true};
  model::Job job = ended_on("n12", 7, 1);
  job.state = model::JobState::kEnding;
  EXPECT_FALSE(explain_with(job, "n12", {model::Cause::kGpu, "logged Xid 79", Instant{9s}}));
  EXPECT_FALSE(explain_with(job, "n12", {error.cause, error.text, Instant{-1h}, true}));
  EXPECT_TRUE(apply(job, {Instant{12s}, explain_with(job, "n12", error).value()}));
  EXPECT_EQ(observed_verdict(job).summary,
            "it failed; n12 logged an uncorrectable error in DIMM B1 2 seconds earlier");
}

}  // namespace
}  // namespace muster::controller::health_test
