// Failures that are a node's doing, and must cost the job nothing.
#include <gmock/gmock.h>

#include "controller/cluster_fixture.h"

namespace muster::controller {
namespace {

class NodeFaults : public ClusterTest {
 protected:
  JobId start(std::uint32_t nodes) {
    const JobId id = submit({.components = {{.nodes = nodes}}, .time_limit = 1h});
    settle();
    if (nodes > 1) report(id, "n2");
    return id;
  }

  void tell_health(const std::string& node, protocol::HealthStatus status) {
    status.sent = now_;
    cluster_.on_health(node, status, now_);
  }

  /// For ten minutes n1 gets no answer from /home.
  void hang(JobId id, bool does_n3_reach_it) {
    const health::Reading hung{"mount-hang", "/home", health::Status::kFailing, "",
                               health::Need::kHold};
    for (int step = 0; step < 60 && job(id).state == model::JobState::kRunning; ++step) {
      tell_health("n1", {.readings = {hung}, .stalled_jobs = {{id, "/home"}}});
      if (does_n3_reach_it) tell_health("n3", {.readings = {{"space", "/home"}}});
      pass_time(10s);
    }
  }
};

TEST_F(NodeFaults, AKillOnAnotherNodeExplainsAScriptThatHasAlreadyFailed) {
  const JobId id = start(2);
  report(id, "n1", exited(137));
  report(id, "n2",
         {{.was_stopped = true, .failure = {{{model::Cause::kNodeFailure, "no memory"}}}}});
  EXPECT_EQ(job(id).restarts, 1U);
}

TEST_F(NodeFaults, AStartThatFailsOnANodeThatIsThenHeldIsNotHeldAgainstTheJob) {
  const JobId id = start(1);
  tell_health("n1",
              {.readings = {{"mount", "", health::Status::kFailing, "", health::Need::kHold}}});
  report(id, "n1", {{.kind = protocol::Outcome::Kind::kNodeUnsuited, .problem = "cannot enter"}});
  EXPECT_THAT(job(id).avoided_nodes, testing::IsEmpty());
}

TEST_F(NodeFaults, AStalledJobWaitsOutAServersOutageAndIsNotChargedForIt) {
  const JobId id = start(1);
  pass_time(1min);
  hang(id, /*does_n3_reach_it=*/false);
  EXPECT_EQ(explain(id).view.reason, "stalled, as n1 gets no answer from /home");
  tell_health("n1", {});
  pass_time(1s);
  EXPECT_EQ(job(id).attempt().pacing.pace, model::Pace::kFull);
  EXPECT_LT(elapsed(job(id).attempt(), now_), 1min);
}

TEST_F(NodeFaults, AStalledJobLeavesANodeThatAloneCannotReachTheServer) {
  const JobId id = start(1);
  hang(id, /*does_n3_reach_it=*/true);
  EXPECT_THAT(report(id, "n1", {{.status = ExitStatus{.signal = 15}, .was_stopped = true}}),
              testing::ElementsAre("start 1 on n2"));
}

}  // namespace
}  // namespace muster::controller
