#include "controller/cluster_fixture.h"
#include "controller/jobs/mail.h"

namespace muster::controller {
namespace {

using model::JobState;

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(ClusterTest, ReplacesANodeThatFailsAStartBeforeTheScriptRuns) {
  const JobId id = submit({.components = {{.nodes = 2}}, .requeue = false});
  EXPECT_THAT(settle(), ElementsAre("start 1 on n2"));
  EXPECT_THAT(report(id, "n2",
                     protocol::Outcome{.kind = protocol::Outcome::Kind::kNodeBroken,
                                       .node_fault = "prolog"}),
              ElementsAre("start 1 on n3"));
  EXPECT_THAT(report(id, "n3"), ElementsAre("start 1 on n1"));
  EXPECT_EQ(job(id).restarts, 0U);
}

TEST_F(ClusterTest, IgnoresAResultThatComesAfterALaterAttemptHasStarted) {
  const JobId id = submit({});
  settle();
  const protocol::AttemptId first{id, job(id).last_attempt};
  cluster_.on_disconnected("n1", 0s, now_);
  EXPECT_THAT(pass_time(1h), IsEmpty()) << "no witness has vouched";
  ASSERT_TRUE(call(kRoot, protocol::MarkNodes{protocol::MarkNodes::Mark::kPoweredOff, {"n1"}}));
  EXPECT_THAT(settle(), ElementsAre("start 1 on n2"));

  hello("n1", "first", {{first, true}});
  EXPECT_THAT(settle(), ElementsAre("stop 1 on n1"));
  cluster_.on_report("n1", {first, true, exited(0)}, now_);
  settle();
  EXPECT_EQ(job(id).state, JobState::kRunning);
}

TEST_F(ClusterTest, RefusesToRequeueAnEndingJobThatHasLetASilentNodeGo) {
  const JobId id = submit({.components = {{.nodes = 3}}});
  settle();
  report(id, "n2");
  report(id, "n3");
  cluster_.on_disconnected("n3", 1min, now_);
  EXPECT_THAT(report(id, "n1", exited(0)), ElementsAre("stop 1 on n2"));
  EXPECT_THAT(call(kAda, protocol::RequeueJobs{{{id}}}).error().cause, HasSubstr("running on n3"));
}

TEST_F(ClusterTest, FreesTheOtherNodesOfAJobThatWaitsForItsFirst) {
  const auto witness = [&](const std::string& node) {
    cluster_.on_hello(
        node, {.boot = "first", .hardware = {2, 1000, 0}, .witness_addresses = {{node}}}, now_);
  };
  for (const char* node : {"n1", "n2", "n3"}) witness(node);
  cluster_.on_message("n1", protocol::Heartbeat{.terms = 3}, now_);
  const JobId id = submit({.components = {{.nodes = 2}}, .requeue = false});
  settle();
  report(id, "n2");
  cluster_.on_disconnected("n1", 0s, now_);
  for (Duration clock = 10s; clock < 7min; clock += 10s) {
    cluster_.on_tick(10s, now_ = now_ + 10s);
    for (const char* node : {"n2", "n3"})
      cluster_.on_message(node, protocol::Testimony{clock, {{"n1", 1}}}, now_);
  }
  EXPECT_THAT(settle(), ElementsAre("stop 1 on n2"));
  report(id, "n2", protocol::Outcome{.was_stopped = true});
  EXPECT_EQ(explain(id).view.reason, "waiting to hear from n1");
  hello("n1", "first", {{{id, job(id).last_attempt}, true, exited(0)}});
  settle();
  EXPECT_EQ(job(id).state, JobState::kCompleted);
}

TEST_F(ClusterTest, RequeuesAtOnceOnARebootAtTheOldPlace) {
  const JobId first = submit({.components = {{.only_nodes = {"n1"}, .exclusive = true}}});
  submit({.components = {{.only_nodes = {"n1"}, .exclusive = true}}});
  settle();
  hello("n1", "second");
  EXPECT_THAT(settle(), ElementsAre("start 1 on n1"));
  EXPECT_EQ(job(first).restarts, 1U);
}

TEST_F(ClusterTest, BlamesALostNodeForTheFailureThatItCaused) {
  const JobId id = submit({.components = {{.nodes = 2}}});
  settle();
  report(id, "n2");
  EXPECT_THAT(report(id, "n1", exited(75)), ElementsAre("stop 1 on n2"));
  hello("n2", "second");
  EXPECT_THAT(settle(), ElementsAre("start 1 on n2"));
}

TEST_F(ClusterTest, LetsAJobOutliveANodeIfItAsked) {
  const JobId id = submit({.components = {{.nodes = 2}}, .outlives_nodes = true});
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
           protocol::Outcome{
               .kind = protocol::Outcome::Kind::kNodeBroken, .problem = "no", .node_fault = "no"});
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
  ASSERT_TRUE(cluster_.on(
      kAda, protocol::ChangeJobs{{{array}}, model::SpecChange::of({.array_limit = 2})}, now_));
  for (std::uint64_t id = 2; id <= 5; ++id)
    EXPECT_THAT(report(JobId{id}, job(JobId{id}).attempt().allocation.at(0).node, exited(0)),
                IsEmpty());
  EXPECT_EQ(report(JobId{6}, job(JobId{6}).attempt().allocation.at(0).node, exited(0)).size(), 1U);
}

TEST_F(ClusterTest, KeepsAWideJobsSlotWhileANodeIsBrieflyAway) {
  const JobId running = submit({.time_limit = 1h});
  settle();
  const JobId wide = submit({.components = {{.nodes = 3, .exclusive = true}}, .time_limit = 1min});
  pass_time(1s);
  submit({.time_limit = 2h});
  cluster_.on_disconnected("n3", 0ms, now_);
  EXPECT_THAT(pass_time(10s), IsEmpty());
  EXPECT_THAT(report(running, "n1", exited(0)), IsEmpty());
  EXPECT_EQ(explain(wide).view.reason, "waiting to hear from n3");
  EXPECT_THAT(pass_time(20s), ElementsAre("start 3 on n1")) << "now that n3 is down";
}

TEST_F(ClusterTest, SaysWhyAJobCouldNeverRun) {
  const auto why = [&](const model::JobSpec& job) { return try_submit(job).error().text(); };
  EXPECT_THAT(why({.components = {{.nodes = 4}}}), HasSubstr("needs 4 nodes"));
  EXPECT_THAT(why({.components = {{.nodes = 2, .features = {"xeon"}}}}), HasSubstr("leave it 1"));
  EXPECT_THAT(why({.components = {{.tasks = 7}}}),
              HasSubstr("needs 7 CPUs, and the nodes open to it have 6"));
  EXPECT_THAT(why({.components = {{.cpus_per_task = 3}}}), HasSubstr("3 CPUs on a node"));
  EXPECT_THAT(why({.components = {{.per_node = {.memory_mib = 1001}}}}), HasSubstr("1001 MiB"));
  EXPECT_THAT(why({.components = {{.per_node = {.gpus = 1}}}}), HasSubstr("1 GPU on a node"));
  EXPECT_THAT(why({.components = {{.features = {"xeom"}}}}), HasSubstr("did you mean 'xeon'"));
  EXPECT_THAT(why({.queue = "mian"}), HasSubstr("no queue 'mian'"));
}

TEST_F(ClusterTest, NamesTheJobsInTheWayAndTheExpectedStart) {
  submit({.components = {{.tasks = 4}}, .time_limit = 1h});
  const JobId wide = submit({.components = {{.tasks = 6}}, .time_limit = 1h});
  const JobId late = submit({.time_limit = 2h});
  settle();
  EXPECT_EQ(explain(wide).view.reason, "waiting for CPUs");
  EXPECT_THAT(explain(wide).waits_for, ElementsAre(model::JobName{JobId{1}}));
  EXPECT_EQ(explain(wide).expected_start, now_ + 1h);
  EXPECT_EQ(explain(late).view.reason, "it would delay job 2, which is ahead of it");
  EXPECT_EQ(explain(late).expected_start, now_ + 2h);
}

TEST_F(ClusterTest, KeepsUsersToTheirOwnJobs) {
  const JobId id = submit({.held = true});
  EXPECT_FALSE(call(kBob, protocol::CancelJobs{{{id}}}));
  EXPECT_FALSE(call(kBob, protocol::ShowScript{{id}}));
  EXPECT_FALSE(call(kAda, protocol::ForceJobs{{{id}}}));
  ASSERT_TRUE(call(kRoot, protocol::HoldJobs{{{id}}}));
  EXPECT_FALSE(call(kAda, protocol::ReleaseJobs{{{id}}}));
  ASSERT_TRUE(call(kRoot, protocol::ForceJobs{{{id}}}));
  EXPECT_THAT(settle(), ElementsAre("start 1 on n1"));

  report(id, "n2", exited(0));
  EXPECT_EQ(job(id).state, JobState::kRunning) << "a node spoke for another";
  report(id, "n1",
         protocol::Outcome{
             .status = ExitStatus{1},
             .first_failure = {{{.cause = model::Cause::kAppAbort, .summary = "secret"}}}});
  EXPECT_EQ(explain(id).view.reason, "secret");
  EXPECT_EQ(cluster_.on(kBob, protocol::Explain{{id}}, now_)->view.reason,
            "its script exited with status 1");
  EXPECT_TRUE(explain(id).first_failure);
  EXPECT_FALSE(cluster_.on(kBob, protocol::Explain{{id}}, now_)->first_failure);
}

TEST_F(ClusterTest, AJobThatEndsWellAfterAFailedStepOrAKillSaysSo) {
  const auto reason_after = [&](protocol::Outcome outcome) {
    const JobId id = submit({});
    settle();
    outcome.status = ExitStatus{};
    report(id, "n1", outcome);
    settle();
    EXPECT_EQ(job(id).state, JobState::kCompleted);
    EXPECT_EQ(cluster_.on(kBob, protocol::Explain{{id}}, now_)->view.reason, "");
    return explain(id).view.reason;
  };
  const model::Verdict failed{
      .cause = model::Cause::kAppExit, .summary = "rank 0 left", .last_words = "no \x1B mesh"};
  EXPECT_EQ(reason_after({.first_failure = {{failed, true, 0}}}),
            "completed, though step 0 failed: rank 0 left: no \\x1b mesh");
  EXPECT_EQ(reason_after({.ran_out_of_memory = true}),
            "completed, though a process on n1 was killed for lack of memory");
  EXPECT_EQ(reason_after({}), "");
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

TEST_F(ClusterTest, CancellingAJobLeavesItsSpecAloneAndItsAttemptIsKept) {
  const JobId id = submit({});
  settle();
  const model::JobSpec submitted = job(id).spec();
  ASSERT_TRUE(call(kAda, protocol::CancelJobs{{{id}}}));
  report(id, "n1", protocol::Outcome{.status = ExitStatus{.signal = 15}, .was_stopped = true});
  ASSERT_TRUE(call(kAda, protocol::RequeueJobs{{{id}}}));
  settle();
  EXPECT_EQ(job(id).spec(), submitted);
  hello("n1", "second");
  EXPECT_THAT(settle(), ElementsAre("start 1 on n1")) << "it may still run again after a loss";
  std::vector<model::StopReason> stops;
  for (const model::Attempt& attempt : job(id).attempts) stops.push_back(attempt.stop);
  using enum model::StopReason;
  EXPECT_THAT(stops, ElementsAre(kCancelled, kNodeLost, kNone));
}

TEST_F(ClusterTest, RequeueingKeepsToTheLimitOnAUsersJobs) {
  config::Config config = cluster_.config();
  config.max_jobs_per_user = 2;
  ASSERT_TRUE(cluster_.reconfigure(config, now_));
  const JobId array = submit({.held = true, .array = {1, 2}});
  ASSERT_TRUE(call(kAda, protocol::CancelJobs{{{array}}}));
  settle();
  submit({.held = true});
  EXPECT_TRUE(call(kAda, protocol::RequeueJobs{{{array, 1}}}));
  EXPECT_FALSE(call(kAda, protocol::RequeueJobs{{{array, 2}}}));
  EXPECT_EQ(cluster_.state().count(kAda.user), 2U);
}

TEST_F(ClusterTest, DoesNotCountANodesDowntimeAsItsJobsTime) {
  const JobId id = submit({.requeue = false});
  settle();
  pass_time(10s);
  const Instant last_alive = now_;
  cluster_.on_disconnected("n1", 0s, now_);
  pass_time(4min);
  const protocol::Outcome vanished{.kind = protocol::Outcome::Kind::kVanished, .ended = last_alive};
  hello("n1", "second", {{{id, job(id).last_attempt}, true, vanished}});
  settle();
  EXPECT_EQ(job(id).state, JobState::kFailed);
  EXPECT_EQ(elapsed(job(id).attempt(), now_), 10s);
}

TEST_F(ClusterTest, DoesNotCountTheWaitForASilentNodeEither) {
  const JobId id = submit({.requeue = false});
  settle();
  pass_time(40s);
  cluster_.on_disconnected("n1", 30s, now_);
  pass_time(10min);
  ASSERT_TRUE(call(kRoot, protocol::MarkNodes{protocol::MarkNodes::Mark::kPoweredOff, {"n1"}}));
  settle();
  EXPECT_EQ(job(id).state, JobState::kFailed);
  EXPECT_EQ(elapsed(job(id).attempt(), now_), 10s);
}

TEST_F(ClusterTest, DoesNotCountAPowerCutAndStillListsTheJobWhenItIsGivenUp) {
  const JobId id = submit({.requeue = false});
  pass_time(0s);
  store::Snapshot snapshot = archive_.load();
  snapshot.last_alive = now_ + 10s;
  now_ = now_ + 5h;
  Cluster restarted(cluster_.config(), archive_, snapshot, now_);
  restarted.on_tick(10min, now_ = now_ + 10min);
  ASSERT_TRUE(restarted.on(
      kRoot, protocol::MarkNodes{protocol::MarkNodes::Mark::kPoweredOff, {"n1"}}, now_));
  const protocol::JobPage page = *restarted.on(kAda, protocol::ListJobs{.ended_since = now_}, now_);
  ASSERT_EQ(page.jobs.size(), 1U);
  EXPECT_EQ(page.jobs[0].job.id, id);
  EXPECT_EQ(elapsed(page.jobs[0].job.attempt(), now_), 10s);
}

TEST_F(ClusterTest, HoldsAJobWhoseScriptCannotBeReadAndSendsNoEmptyOne) {
  const JobId id = submit({.begin = now_ + 1min});
  settle();
  archive_.read_error = Error{.cause = "disk I/O error"};
  EXPECT_THAT(pass_time(1min), IsEmpty());
  archive_.read_error.reset();
  EXPECT_THAT(explain(id).view.reason, HasSubstr("disk I/O error"));
  ASSERT_TRUE(call(kAda, protocol::ReleaseJobs{{{id}}}));
  EXPECT_THAT(settle(), ElementsAre("start 1 on n1"));
}

TEST_F(ClusterTest, NeverTakesAFailedReadForAJobThatDoesNotExist) {
  const JobId id = submit({});
  settle();
  report(id, "n1", exited(0));
  archive_.read_error = Error{.cause = "disk I/O error"};
  for (const Error& error : {call(kAda, protocol::Explain{{id}}).error(),
                             call(kAda, protocol::ListJobs{.ended_since = Instant{}}).error(),
                             call(kAda, protocol::RequeueJobs{{{id}}}).error(),
                             try_submit({.dependencies = {{.job = {id}}}}).error()}) {
    EXPECT_THAT(error.text(), HasSubstr("disk I/O error"));
    EXPECT_NE(error.kind, Error::Kind::kNotFound);
  }
}

TEST_F(ClusterTest, StartsAJobOnlyWhereItsCapabilitiesWereAnnounced) {
  const auto hello_without = [&](const std::string& node, const std::string& lacking) {
    protocol::Hello hello{"first", {2, 1000, 0}};
    std::erase(hello.capabilities, lacking);
    cluster_.on_hello(node, hello, now_);
  };
  const auto allocate = [&] {
    const model::JobSpec spec{
        .kind = model::JobKind::kAllocation, .components = {{.exclusive = true}}, .workdir = "/"};
    return call(kAda, protocol::Submit{std::to_string(++tokens_), spec});
  };
  for (const char* node : {"n1", "n2", "n3"}) hello_without(node, "allocation-jobs");
  EXPECT_THAT(allocate().error().text(), HasSubstr("allocation-jobs"));
  hello("n3");
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(allocate());
  submit({});
  EXPECT_THAT(settle(), ElementsAre("start 1 on n3", "start 3 on n1"));
  hello("n2");
  EXPECT_THAT(settle(), ElementsAre("start 2 on n2"));
}

}  // namespace
}  // namespace muster::controller
