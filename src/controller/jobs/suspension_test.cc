#include <csignal>

#include "controller/cluster_fixture.h"

namespace muster::controller {
namespace {

using model::JobState;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class GuestTest : public ClusterTest {
 protected:
  GuestTest() {
    EXPECT_TRUE(cluster_.reconfigure(with_guests("background = true\npreempt = 'suspend'"), now_));
  }

  static config::Config with_guests(const std::string& settings) {
    return config::parse_config(
               "controller = 'head'\n[[nodes]]\nnames = 'n[1-3]'\n[[queue]]\nname = 'main'\n"
               "[[queue]]\nname = 'guest'\ncheckpoint_time = '10s'\n" +
                   settings,
               "t", "/")
        .value();
  }

  JobId start_guest(std::optional<model::Warning> warning = {}) {
    model::JobSpec spec{.components = {{.nodes = 3, .tasks = 6, .per_node = {.memory_mib = 600}}},
                        .time_limit = 1h};
    spec.queue = "guest";
    spec.warning = warning;
    const JobId id = submit(spec);
    settle();
    for (const char* node : {"n2", "n3"}) report(id, node);
    return id;
  }

  JobId suspend_for_owner() {
    const JobId id = submit({.components = {{.tasks = 2}}});
    EXPECT_THAT(settle(), IsEmpty());
    EXPECT_THAT(pass_time(10s), ElementsAre(fmt::format("start {} on n1", number(id))));
    return id;
  }
};

TEST_F(GuestTest, ItsClockAndItsUsageStandStillWhileItIsSuspended) {
  const JobId guest = start_guest();
  const JobId owner = suspend_for_owner();
  EXPECT_EQ(explain(guest).view.reason, "frozen, as other jobs need its CPUs");
  EXPECT_THAT(call(kRoot, protocol::ResumeJobs{{{guest}}}).error().cause, HasSubstr("by itself"));
  const auto nodes = call(kAda, protocol::ListNodes{})->nodes;
  EXPECT_EQ(nodes[0].used, (resource::Amounts{2, 600}));
  EXPECT_EQ(nodes[1].used, (resource::Amounts{0, 600}));
  EXPECT_EQ(nodes[1].state, "busy");

  pass_time(2h);
  report(owner, "n1", exited(0));
  EXPECT_EQ(job(guest).state, JobState::kRunning);
  EXPECT_EQ(elapsed(job(guest).attempt(), now_), 10s);
  EXPECT_DOUBLE_EQ(call(kAda, protocol::ReportUsage{})->months.at(0).cpu_hours, 4 + 60 / 3600.0);
}

TEST_F(GuestTest, ItResumesEvenIfItsQueueIsNoLongerForGuests) {
  const JobId guest = start_guest();
  const JobId owner = suspend_for_owner();
  ASSERT_TRUE(cluster_.reconfigure(with_guests(""), now_));
  pass_time(1s);
  EXPECT_EQ(job(guest).state, JobState::kSuspended);
  report(owner, "n1", exited(0));
  EXPECT_EQ(job(guest).state, JobState::kRunning);

  submit({.components = {{.tasks = 2}}});
  EXPECT_THAT(settle(), IsEmpty());
  EXPECT_THAT(pass_time(1min), IsEmpty()) << "it is an ordinary job now";
  EXPECT_EQ(job(guest).state, JobState::kRunning);
}

TEST_F(GuestTest, ItIsThawedToSaveItsWorkWhenItsMemoryIsNeededToo) {
  const JobId guest = start_guest(model::Warning{.signal = SIGUSR1, .before = 5s});
  suspend_for_owner();
  submit({.components = {{.per_node = {.memory_mib = 900}}}});
  settle();
  EXPECT_EQ(job(guest).state, JobState::kRunning);
  EXPECT_THAT(pass_time(5s), ElementsAre("stop 1 on n1"));
}

TEST_F(GuestTest, OneThatHasNotBegunIsRequeuedAtOnce) {
  model::JobSpec spec{.components = {{.nodes = 3, .tasks = 6}}};
  spec.queue = "guest";
  submit(spec);
  settle();
  submit({.components = {{.tasks = 2}}});
  EXPECT_THAT(settle(), testing::Contains("start 2 on n1"));
}

TEST_F(GuestTest, AnAdministratorsSuspensionOutlastsTheOwnersJob) {
  const JobId guest = start_guest();
  const JobId owner = suspend_for_owner();
  ASSERT_TRUE(call(kRoot, protocol::SuspendJobs{{{guest}}}));
  report(owner, "n1", exited(0));
  EXPECT_EQ(explain(guest).view.reason, "frozen, as an administrator has suspended it");
}

}  // namespace
}  // namespace muster::controller
