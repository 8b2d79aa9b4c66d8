#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "controller/cluster_fixture.h"

namespace muster::controller {
namespace {

class SingletonTest : public ClusterTest {
 protected:
  std::vector<JobId> running() const {
    std::vector<JobId> ids;
    for (const auto& [id, one] : archive_.jobs) {
      if (holds_nodes(one.state)) ids.push_back(id);
    }
    return ids;
  }

  void finish_running() {
    for (const JobId id : running()) report(id, job(id).attempt().allocation[0].node, exited(0));
  }
};

TEST_F(SingletonTest, RunsNamesakesOneAtATimeThoughNoneKnewOfTheOthers) {
  for (int i = 0; i < 3; ++i) submit({.name = "once", .is_singleton = true});
  submit({.name = "other", .is_singleton = true});
  EXPECT_THAT(settle(), testing::ElementsAre("start 1 on n1", "start 4 on n1"));
  EXPECT_THAT(report(JobId{1}, "n1", exited(1)), testing::ElementsAre("start 2 on n1"));
  EXPECT_THAT(report(JobId{2}, "n1", exited(0)), testing::ElementsAre("start 3 on n1"));
}

RC_GTEST_FIXTURE_PROP(SingletonTest, NoneRunTogetherAndNoneWaitForEver, ()) {
  const auto below = [](std::uint64_t end) {
    return *rc::gen::resize(100, rc::gen::inRange<std::uint64_t>(0, end));
  };
  model::JobNames all;
  for (int i = 0; i < 4; ++i) all.push_back({submit({.name = "once", .is_singleton = true})});
  for (int step = 0; step < 60; ++step) {
    const model::JobNames one{all[below(all.size())]};
    const auto kind = below(6);
    if (kind == 0) static_cast<void>(call(kAda, protocol::RequeueJobs{one}));
    if (kind == 1) static_cast<void>(call(kAda, protocol::HoldJobs{one}));
    if (kind == 2) static_cast<void>(call(kAda, protocol::ReleaseJobs{one}));
    if (kind == 3) static_cast<void>(cluster_.reconfigure(cluster_.config(), now_));
    settle();
    RC_ASSERT(running().size() <= 1U);
    if (kind >= 4) finish_running();
  }
  for (const model::JobName& name : all)
    static_cast<void>(call(kAda, protocol::ReleaseJobs{{name}}));
  settle();
  for (std::size_t i = 0; i < 2 * all.size(); ++i) finish_running();
  RC_ASSERT(cluster_.state().count() == 0U);
}

}  // namespace
}  // namespace muster::controller
