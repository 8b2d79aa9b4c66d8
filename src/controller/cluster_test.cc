#include "controller/cluster.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "controller/jobs/letters.h"
#include "controller/replay/memory_archive.h"

namespace muster::controller {
namespace {

using client::Act;
using store::JobState;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const Caller kAda{store::UserId{1000}};
const Caller kBob{store::UserId{1001}};
const Caller kRoot{store::UserId{0}, true};

class ClusterTest : public testing::Test {
 protected:
  ClusterTest() {
    for (const char* node : {"n1", "n2", "n3"}) hello(node);
  }

  void hello(const std::string& node, const std::string& boot = "first",
             std::vector<Report> runs = {}) {
    cluster_.on_hello(node, {boot, {2, 1000, 0}, "", std::move(runs)}, now_);
  }

  Result<client::Submitted> try_submit(request::Job job) {
    job.workdir = "/";
    return cluster_.on(kAda, {std::to_string(++tokens_), job, {"true"}}, now_);
  }

  JobId submit(const request::Job& job) { return try_submit(job).value().id; }

  /// What the nodes are then told, as "start 1 on n2".
  Strings settle() {
    while (cluster_.needs_pass()) cluster_.run_pass(now_);
    archive_.save(cluster_.changes());
    cluster_.on_saved();
    Strings told;
    for (const auto& [node, message] : cluster_.take_outbox()) {
      if (const auto* start = std::get_if<Start>(&message))
        told.push_back(fmt::format("start {} on {}", number(start->run.job), node));
      if (const auto* stop = std::get_if<StopRun>(&message))
        told.push_back(fmt::format("stop {} on {}", number(stop->run.job), node));
    }
    return told;
  }

  Strings report(JobId id, const std::string& node, std::optional<Outcome> outcome = {}) {
    cluster_.on_report(node, {{id, job(id).attempt}, true, std::move(outcome)}, now_);
    return settle();
  }

  Strings pass_time(Duration length) {
    cluster_.on_tick(length, now_ = now_ + length);
    return settle();
  }

  const store::JobRecord& job(JobId id) const { return archive_.jobs.at(id); }
  client::Explanation explain(JobId id) const {
    return *cluster_.on(kAda, client::Explain{{id}}, now_);
  }
  static Outcome exited(int code) { return {.status = ExitStatus{code}}; }

  Instant now_{1h};
  int tokens_ = 0;
  MemoryArchive archive_;
  Cluster cluster_{
      {.nodes = {{"n1"}, {"n2"}, {.name = "n3", .features = {"xeon"}}}}, archive_, {}, now_};
};

TEST_F(ClusterTest, ReplacesANodeThatFailsAStartBeforeTheScriptRuns) {
  const JobId id = submit({.nodes = 2, .requeue = false});
  EXPECT_THAT(settle(), ElementsAre("start 1 on n2"));
  EXPECT_THAT(report(id, "n2", Outcome{.kind = Outcome::Kind::kNodeBroken, .node_fault = "prolog"}),
              ElementsAre("start 1 on n3"));
  EXPECT_THAT(report(id, "n3"), ElementsAre("start 1 on n1"));
  EXPECT_EQ(job(id).restarts, 0U);
}

TEST_F(ClusterTest, RequeuesOnlyAfterTheGraceTimeAndIgnoresTheStaleResult) {
  const JobId id = submit({.exclusive = true});
  settle();
  const RunId stale{id, job(id).attempt};
  cluster_.on_disconnected("n1", 30s, now_);
  EXPECT_THAT(pass_time(299s), IsEmpty());
  EXPECT_THAT(pass_time(1s), ElementsAre("start 1 on n2"));

  hello("n1", "first", {{stale, true}});
  submit({.only_nodes = {"n1"}});
  EXPECT_THAT(settle(), ElementsAre("stop 1 on n1"));
  cluster_.on_report("n1", {stale, true, exited(0)}, now_);
  EXPECT_THAT(settle(), ElementsAre("start 2 on n1"));
  EXPECT_EQ(job(id).state, JobState::kRunning);
}

TEST_F(ClusterTest, RequeuesAtOnceOnARebootAtTheOldPlace) {
  const JobId first = submit({.only_nodes = {"n1"}, .exclusive = true});
  submit({.only_nodes = {"n1"}, .exclusive = true});
  settle();
  hello("n1", "second");
  EXPECT_THAT(settle(), ElementsAre("start 1 on n1"));
  EXPECT_EQ(job(first).restarts, 1U);
}

TEST_F(ClusterTest, BlamesALostNodeForTheFailureThatItCaused) {
  const JobId id = submit({.nodes = 2});
  settle();
  report(id, "n2");
  EXPECT_THAT(report(id, "n1", exited(75)), ElementsAre("stop 1 on n2"));
  hello("n2", "second");
  EXPECT_THAT(settle(), ElementsAre("start 1 on n2"));
}

TEST_F(ClusterTest, LetsAJobOutliveANodeIfItAsked) {
  const JobId id = submit({.nodes = 2, .outlives_nodes = true});
  settle();
  report(id, "n2");
  hello("n2", "second");
  EXPECT_THAT(settle(), IsEmpty());
  report(id, "n1", exited(0));
  EXPECT_EQ(job(id).state, JobState::kCompleted);
}

TEST_F(ClusterTest, HoldsAJobThatWouldDrainEveryNode) {
  const JobId id = submit({});
  settle();
  for (const char* node : {"n1", "n2", "n3"})
    report(id, node,
           Outcome{.kind = Outcome::Kind::kNodeBroken, .problem = "no", .node_fault = "no"});
  EXPECT_THAT(explain(id).view.reason, HasSubstr("held, as it could not start: on n3, no"));
}

TEST_F(ClusterTest, CancelsALongChainWhoseFirstJobFails) {
  JobId last = submit({});
  for (int i = 0; i < 2000; ++i) last = submit({.dependencies = {{.job = {last}}}});
  settle();
  report(JobId{1}, "n1", exited(1));
  EXPECT_EQ(job(last).state, JobState::kCancelled);
}

TEST_F(ClusterTest, CountsRunningElementsAgainstALimitThatComesLater) {
  const JobId array = submit({.array = {1, 2, 3, 4, 5, 6, 7, 8}});
  ASSERT_EQ(settle().size(), 6U);
  ASSERT_TRUE(cluster_.on(kAda, client::Change{{{array}}, {.array_limit = 2}}, now_));
  for (std::uint64_t id = 2; id <= 5; ++id)
    EXPECT_THAT(report(JobId{id}, job(JobId{id}).seats.at(0).node, exited(0)), IsEmpty());
  EXPECT_EQ(report(JobId{6}, job(JobId{6}).seats.at(0).node, exited(0)).size(), 1U);
}

TEST_F(ClusterTest, KeepsAWideJobsSlotWhileANodeIsBrieflyAway) {
  const JobId running = submit({.time_limit = 1h});
  settle();
  const JobId wide = submit({.nodes = 3, .exclusive = true, .time_limit = 1min});
  pass_time(1s);
  submit({.time_limit = 2h});
  cluster_.on_disconnected("n3", 0ms, now_);
  EXPECT_THAT(pass_time(10s), IsEmpty());
  EXPECT_THAT(report(running, "n1", exited(0)), IsEmpty());
  EXPECT_EQ(explain(wide).view.reason, "waiting to hear from n3");
  EXPECT_THAT(pass_time(20s), ElementsAre("start 3 on n1")) << "now that n3 is down";
}

TEST_F(ClusterTest, SaysWhyAJobCouldNeverRun) {
  const auto why = [&](const request::Job& job) { return try_submit(job).error().text(); };
  EXPECT_THAT(why({.nodes = 4}), HasSubstr("needs 4 nodes"));
  EXPECT_THAT(why({.nodes = 2, .features = {"xeon"}}), HasSubstr("leave it 1"));
  EXPECT_THAT(why({.tasks = 7}), HasSubstr("needs 7 CPUs, and the nodes open to it have 6"));
  EXPECT_THAT(why({.cpus_per_task = 3}), HasSubstr("3 CPUs on a node"));
  EXPECT_THAT(why({.memory_per_node_mib = 1001}), HasSubstr("1001 MiB"));
  EXPECT_THAT(why({.gpus_per_node = 1}), HasSubstr("1 GPU on a node"));
  EXPECT_THAT(why({.features = {"xeom"}}), HasSubstr("did you mean 'xeon'"));
  EXPECT_THAT(why({.queue = "mian"}), HasSubstr("no queue 'mian'"));
}

TEST_F(ClusterTest, NamesTheJobsInTheWayAndTheExpectedStart) {
  submit({.tasks = 4, .time_limit = 1h});
  const JobId wide = submit({.tasks = 6, .time_limit = 1h});
  const JobId late = submit({.time_limit = 2h});
  settle();
  EXPECT_EQ(explain(wide).view.reason, "waiting for CPUs");
  EXPECT_THAT(explain(wide).waits_for, ElementsAre(request::JobName{JobId{1}}));
  EXPECT_EQ(explain(wide).expected_start, now_ + 1h);
  EXPECT_EQ(explain(late).view.reason, "it would delay job 2, which is ahead of it");
  EXPECT_EQ(explain(late).expected_start, now_ + 2h);
}

TEST_F(ClusterTest, ListsBulkyJobsInPagesThatAnAgentCanRelay) {
  request::Job bulky{.excluded_nodes = Strings(1000, "n1"), .held = true};
  for (std::uint32_t i = 0; i < 100; ++i) bulky.array.push_back(i);
  submit(bulky);
  const client::JobPage first = *cluster_.on(kBob, client::ListJobs{}, now_);
  ASSERT_TRUE(first.more_after);
  const client::JobPage rest =
      *cluster_.on(kBob, client::ListJobs{.after = *first.more_after}, now_);
  EXPECT_EQ(first.jobs.size() + rest.jobs.size(), 100U);

  for (std::uint32_t i = 100; i < 10'000; ++i) bulky.array.push_back(i);
  EXPECT_THAT(try_submit(bulky).error().cause, HasSubstr("128.0 MiB"));
}

TEST_F(ClusterTest, KeepsUsersToTheirOwnJobs) {
  const JobId id = submit({.held = true});
  EXPECT_FALSE(cluster_.on(kBob, Act{Act::Verb::kCancel, {{id}}}, now_));
  EXPECT_FALSE(cluster_.on(kBob, client::ShowScript{{id}}, now_));
  EXPECT_FALSE(cluster_.on(kAda, Act{Act::Verb::kForce, {{id}}}, now_));
  ASSERT_TRUE(cluster_.on(kRoot, Act{Act::Verb::kHold, {{id}}}, now_));
  EXPECT_FALSE(cluster_.on(kAda, Act{Act::Verb::kRelease, {{id}}}, now_));
  ASSERT_TRUE(cluster_.on(kRoot, Act{Act::Verb::kForce, {{id}}}, now_));
  EXPECT_THAT(settle(), ElementsAre("start 1 on n1"));

  report(id, "n2", exited(0));
  EXPECT_EQ(job(id).state, JobState::kRunning) << "a node spoke for another";
  report(id, "n1",
         Outcome{.status = ExitStatus{1}, .from_log = {verdict::Cause::kAppAbort, "secret"}});
  EXPECT_EQ(explain(id).view.reason, "secret");
  EXPECT_EQ(cluster_.on(kBob, client::Explain{{id}}, now_)->view.reason,
            "its script exited with status 1");
}

TEST_F(ClusterTest, SendsOneMailForAnArrayAndKeepsItsNameOutOfTheHeaders) {
  submit({.name = "\xC3\xA9\nBcc: x",
          .array = {1, 2},
          .mail_to = "ada",
          .mail_on = {true, true, true}});
  settle();
  report(JobId{2}, "n1", exited(1));
  report(JobId{3}, "n1", exited(0));
  ASSERT_EQ(archive_.mail.size(), 2U);
  EXPECT_THAT(archive_.mail[1].body, HasSubstr("1 of 2"));
  const std::string message = as_message(archive_.mail[1], "");
  EXPECT_THAT(message, HasSubstr("\nSubject: =?UTF-8?Q?Array=201=20=28=C3=A9"));
  EXPECT_THAT(message, Not(HasSubstr("\nBcc")));
}

}  // namespace
}  // namespace muster::controller
