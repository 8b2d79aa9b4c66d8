// Bookings, power, preemption and usage, on a Cluster whose nodes and switches are played here.
#include <gmock/gmock.h>

#include <csignal>

#include "controller/cluster.h"
#include "controller/replay/memory_archive.h"

namespace muster::controller {
namespace {

using model::JobState;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const Caller kKim{UserId{2000}};
const Caller kLee{UserId{2001}};
constexpr Instant kLastOfMarch{1'932'681'600s};

class PolicyTest : public testing::Test {
 protected:
  void configure(const std::string& policy) {
    const auto config = config::parse_config(
        "controller = 'head'\ntime_zone = 'UTC'\n[[nodes]]\nnames = 'n[1-3]'\n" + policy, "t", "/");
    ASSERT_TRUE(config) << config.error().text();
    config_ = *config;
    if (cluster_) settle();
    restart();
    cluster_->on_user_info({kKim.user, "kim", {"kim", "chem"}}, now_);
    cluster_->on_user_info({kLee.user, "lee", {"lee"}}, now_);
  }

  void restart() {
    cluster_.emplace(config_, archive_, archive_.load(), now_);
    for (const std::string& node : powered_) hello(node);
  }

  void hello(const std::string& node) { cluster_->on_hello(node, {"boot", {2, 1000, 0}}, now_); }

  Result<protocol::Submitted> try_submit(const Caller& who, model::JobSpec job) {
    job.workdir = "/";
    auto submitted = cluster_->on(who, {std::to_string(++tokens_), job, {"true"}}, now_);
    settle();
    return submitted;
  }

  JobId submit(const Caller& who, const model::JobSpec& job) {
    return try_submit(who, job).value().id;
  }

  Result<protocol::Booked> book(const Caller& who, protocol::Book call) {
    call.token = std::to_string(++tokens_);
    auto booked = cluster_->on(who, call, now_);
    settle();
    return booked;
  }

  void obey(const PowerCommand& command) {
    if (command.action == PowerCommand::Action::kOn) {
      woken_.emplace_back(command.node, now_);
      powered_.insert(command.node);
    } else if (command.action != PowerCommand::Action::kAsk) {
      powered_.erase(command.node);
      cluster_->on_disconnected(command.node, 0s, now_);
    }
    cluster_->on_switched(command, powered_.contains(command.node), now_);
    if (command.action == PowerCommand::Action::kOn && command.node != broken_) hello(command.node);
  }

  /// Nodes boot and prepare at once. What else they are told is kept.
  void settle() {
    for (bool is_busy = true; std::exchange(is_busy, false);) {
      while (cluster_->needs_pass()) cluster_->run_pass(now_);
      archive_.save(cluster_->changes());
      cluster_->on_saved();
      for (const PowerCommand& command : cluster_->take_power_commands()) {
        obey(command);
        is_busy = true;
      }
      for (auto& [node, message] : cluster_->take_outbox()) {
        const auto* start = std::get_if<protocol::StartAttempt>(&message);
        if (start != nullptr && start->position != 0)
          cluster_->on_report(node, {start->id, true}, now_);
        told_.push_back(std::move(message));
        is_busy = true;
      }
    }
  }

  void pass_time(Duration length, Duration step = 10s) {
    for (const Instant end = now_ + length; now_ < end; settle())
      cluster_->on_tick(step, now_ = now_ + step);
  }

  void end(JobId id, const protocol::Outcome& outcome = {.status = ExitStatus{}}) {
    const model::Job record = job(id);
    for (const model::NodeAllocation& part : record.attempt().allocation)
      cluster_->on_report(part.node, {{id, record.last_attempt}, true, outcome}, now_);
    settle();
  }

  template <class Message>
  const Message* last_told() const {
    for (auto one = told_.rbegin(); one != told_.rend(); ++one) {
      if (const auto* found = std::get_if<Message>(&*one)) return found;
    }
    return nullptr;
  }

  const model::Job& job(JobId id) const { return archive_.jobs.at(id); }
  protocol::Explanation explain(JobId id) const {
    return *cluster_->on(kKim, protocol::Explain{{id}}, now_);
  }
  protocol::UsageReport usage() const { return *cluster_->on(kKim, protocol::ReportUsage{}, now_); }

  Instant now_ = kLastOfMarch;
  int tokens_ = 0;
  config::Config config_;
  MemoryArchive archive_;
  std::optional<Cluster> cluster_;
  std::set<std::string> powered_{"n1", "n2", "n3"};
  std::string broken_;
  std::vector<std::pair<std::string, Instant>> woken_;
  std::vector<protocol::ToAgent> told_;
};

TEST_F(PolicyTest, RefusesAtSubmissionWhatThePolicyWouldNeverLetRun) {
  configure(R"([[queue]]
               name = "main"
               [[queue]]
               name = "lab"
               users = ["@chem"]
               [[group]]
               name = "chem"
               members = "kim"
               [[limit]]
               cpus = 4
               [[period]]
               name = "day"
               from = "08:00"
               until = "18:00"
               max_time = "1h")");
  const auto refusal = [&](const model::JobSpec& job) {
    return try_submit(kLee, job).error().cause;
  };
  EXPECT_THAT(refusal({.queue = "lab"}), HasSubstr("only for @chem"));
  EXPECT_THAT(refusal({.account = "chem"}), HasSubstr("not a member"));
  EXPECT_THAT(refusal({.components = {{.nodes = 3, .exclusive = true}}}),
              HasSubstr("each user 4 CPUs"));
  EXPECT_THAT(refusal({.time_limit = 16h}), HasSubstr("more than 15h"));
  EXPECT_EQ(job(submit(kKim, {.queue = "lab"})).time_limit(), 1h);
  const auto late = try_submit(kKim, {.time_limit = 10h});
  EXPECT_THAT(late->warnings, ElementsAre(HasSubstr("it will start at 2031-03-31 18:00")));
}

TEST_F(PolicyTest, SplitsUsageAtTheMonthsEndAndRemembersIt) {
  configure("[[group]]\nname = 'chem'\nshare = 3\nmembers = '@chem'");
  const JobId id = submit(kKim, {.components = {{.tasks = 2}}});
  pass_time(30h, 1h);
  EXPECT_DOUBLE_EQ(usage().months.at(1).cpu_hours, 12);
  end(id);
  const double recent = usage().shares.at(0).cpu_hours;
  EXPECT_NEAR(recent, 56.4, 0.1);
  restart();
  pass_time(7 * 24h, 24h);
  const protocol::UsageReport report = usage();
  EXPECT_NEAR(report.shares.at(0).cpu_hours, recent / 2, 1e-6);
  EXPECT_EQ(report.months.at(0).month + report.months.at(0).group, "2031-03chem");
  EXPECT_DOUBLE_EQ(report.months.at(0).cpu_hours, 48);
  EXPECT_EQ(report.months.at(0).jobs + report.months.at(1).jobs, 1U);
}

TEST_F(PolicyTest, ABookingKeepsToTheQuotaAndAClashOffersTheNextSlot) {
  configure("[booking]\nnode_hours = 5");
  submit(kLee, {.time_limit = 90min + 10s});
  EXPECT_THAT(book(kKim, {.count = 3, .from = now_ + 2h, .length = 2h}).error().cause,
              HasSubstr("6 node-hours"));
  const protocol::Booked clash = *book(kKim, {.count = 3, .from = now_ + 1h, .length = 1h});
  EXPECT_EQ(clash.clash, "at that time n1 is running jobs");
  EXPECT_EQ(clash.offer, now_ + 91min);
  EXPECT_THAT(book(kKim, {.count = 2, .from = now_ + 1h, .length = 2h})->booking->nodes,
              ElementsAre("n2", "n3"));
  EXPECT_EQ(book(kLee, {.count = 2, .from = now_ + 2h, .length = 1h, .takes_next_free = true})
                ->booking->from,
            now_ + 3h);
  EXPECT_FALSE(cluster_->on(kLee, protocol::Unbook{model::BookingId{1}}, now_));
  EXPECT_FALSE(book(kLee, {.group = "chem", .count = 1, .from = now_, .length = 1min}));
}

TEST_F(PolicyTest, ABookingOutlivesARestartAndIsReleasedIfNobodyComes) {
  configure("[booking]");
  ASSERT_TRUE(book(kKim, {.count = 3, .from = now_ + 10min, .length = 2h}));
  restart();
  const JobId id = submit(kLee, {.time_limit = 1h});
  EXPECT_THAT(explain(id).view.reason, HasSubstr("would not end before another's booking"));
  EXPECT_EQ(explain(id).expected_start, now_ + 130min);
  pass_time(24min);
  EXPECT_EQ(job(id).state, JobState::kPending);
  pass_time(1min);
  EXPECT_EQ(job(id).state, JobState::kRunning);
}

TEST_F(PolicyTest, ABookingIsKeptForAJobThatWaitedWhileTheControllerWasDown) {
  configure("[booking]");
  ASSERT_TRUE(book(kKim, {.count = 1, .from = now_ + 10min, .length = 2h}));
  const JobId id = submit(kKim, {.time_limit = 1h, .booking = "1"});
  now_ = now_ + 1h;
  restart();
  pass_time(10s);
  EXPECT_EQ(job(id).state, JobState::kRunning);
}

TEST_F(PolicyTest, ABookingLeavesARescuedJobItsSlotOnAFullCluster) {
  configure("[booking]\n[scheduling]\noverdue_after = '10m'");
  for (int i = 0; i < 2; ++i)
    submit(kLee, {.components = {{.nodes = 3, .exclusive = true}}, .time_limit = 1h});
  pass_time(20min);
  EXPECT_THAT(book(kKim, {.count = 1, .from = now_ + 1h, .length = 1h})->clash,
              HasSubstr("overdue"));
}

TEST_F(PolicyTest, UsageFromBeforeThereWereGroupsCountsAgainstThem) {
  configure("");
  const JobId id = submit(kKim, {.account = "label"});
  pass_time(1h, 1h);
  end(id);
  configure("[[group]]\nname = 'lab'\nshare = 3\nmembers = 'kim'");
  ASSERT_EQ(usage().shares.size(), 2U);
  EXPECT_EQ(usage().shares[0].share_fraction * usage().shares[0].usage_fraction, 1);
}

TEST_F(PolicyTest, AShutdownIsSeenThroughAfterARestartAndADrainedNodeStaysOff) {
  configure("[power]\ncommand = 'p'\noff_after = '1m'\nkeep_on = 'n[2-3]'");
  pass_time(50s);
  cluster_->on_tick(20s, now_ = now_ + 20s);
  archive_.save(cluster_->changes());
  restart();
  settle();
  EXPECT_FALSE(powered_.contains("n1"));

  const Caller root{UserId{0}, true};
  using Mark = protocol::MarkNodes::Mark;
  ASSERT_TRUE(cluster_->on(root, protocol::MarkNodes{Mark::kDrained, {"n1"}, "repair"}, now_));
  configure("[power]\ncommand = 'p'");
  pass_time(1min);
  EXPECT_THAT(woken_, IsEmpty());
  ASSERT_TRUE(cluster_->on(root, protocol::MarkNodes{Mark::kResumed, {"n1"}}, now_));
  pass_time(1min);
  EXPECT_TRUE(powered_.contains("n1"));
}

TEST_F(PolicyTest, ABookingWakesItsNodesInTurnAndTheyGoOffAfterwards) {
  configure(
      "[booking]\n[power]\ncommand = 'p'\nonly_when_booked = true\nstagger = '20s'\nidle_watts = "
      "500");
  pass_time(2min);
  EXPECT_THAT(powered_, IsEmpty());
  EXPECT_THAT(try_submit(kLee, {})->warnings, ElementsAre(HasSubstr("muster book")));
  const Instant from = now_ + 2h;
  ASSERT_TRUE(book(kKim, {.count = 2, .from = from, .length = 1h}));
  const auto submitted = try_submit(kKim, {.components = {{.nodes = 2}}});
  EXPECT_THAT(submitted->warnings, ElementsAre(HasSubstr("will start at 2031-03-31 02:02 UTC")));
  restart();
  pass_time(2h);
  ASSERT_EQ(woken_.size(), 2U);
  EXPECT_EQ(woken_[1].second - woken_[0].second, 20s);
  EXPECT_EQ(woken_[0].second, from + -(5min + 40s));
  EXPECT_EQ(job(submitted->id).time_limit(), 1h);
  end(submitted->id);
  pass_time(59min);
  EXPECT_EQ(powered_.size(), 2U);
  pass_time(3min);
  EXPECT_THAT(powered_, IsEmpty());
  EXPECT_NEAR(usage().savings.at(0).kwh, 3.45, 0.05);
}

TEST_F(PolicyTest, ANodeThatWillNotBootIsRetriedAndThenReplaced) {
  configure("[power]\ncommand = 'p'\noff_after = '1m'");
  pass_time(2min);
  broken_ = "n1";
  const JobId id = submit(kKim, {.components = {{.nodes = 2}}});
  pass_time(1min);
  EXPECT_EQ(explain(id).view.reason, "waiting for n1 to boot");
  EXPECT_FALSE(powered_.contains("n3"));
  pass_time(31min);
  EXPECT_EQ(std::ranges::count(woken_, "n1", [](const auto& one) { return one.first; }), 2);
  EXPECT_THAT(nodes_of(job(id).attempt()), ElementsAre("n2", "n3"));
  EXPECT_THAT(archive_.log,
              Contains(testing::Field(&model::LogEntry::level, model::LogEntry::Level::kAlert)));
}

TEST_F(PolicyTest, ANodeThatFailsIsReplacedInItsBooking) {
  configure("[booking]");
  ASSERT_TRUE(book(kKim, {.count = 2, .from = now_ + 1h, .length = 1h}));
  cluster_->on_disconnected("n1", 1min, now_);
  const JobId id =
      submit(kKim, {.components = {{.nodes = 2}}, .time_limit = 10min, .booking = "1"});
  pass_time(1h);
  EXPECT_THAT(nodes_of(job(id).attempt()), ElementsAre("n2", "n3"));
}

TEST_F(PolicyTest, ABackgroundJobGetsItsOwnSignalAndIsRequeuedHoweverItThenEnds) {
  configure(
      "[[queue]]\nname = 'main'\n[[queue]]\nname = 'idle'\nbackground = true\n[[limit]]\nper = "
      "'queue'\ncpus = 1");
  const JobId low = submit(kKim, {.queue = "idle",
                                  .components = {{.nodes = 3, .exclusive = true}},
                                  .warning = {{SIGUSR1, 30s}}});
  const JobId high = submit(kLee, {});
  ASSERT_NE(last_told<protocol::SignalAttempt>(), nullptr);
  EXPECT_EQ(last_told<protocol::SignalAttempt>()->signal, SIGUSR1);
  pass_time(20s);
  EXPECT_EQ(last_told<protocol::StopAttempt>(), nullptr);
  end(low);
  EXPECT_EQ(job(high).state, JobState::kRunning);
  EXPECT_EQ(job(low).state, JobState::kPending);
  EXPECT_EQ(job(low).restarts, 1U);
}

TEST_F(PolicyTest, AJobContinuesPastItsLimitOnlySoOften) {
  configure("");
  const JobId id = submit(kKim, {.time_limit = 1h, .continuations = 1});
  EXPECT_EQ(last_told<protocol::StartAttempt>()->spec.time_limit, 59min);
  EXPECT_EQ(last_told<protocol::StartAttempt>()->settings.kill_after, 1min);
  end(id, {.status = ExitStatus{}, .ran_out_of_time = true});
  EXPECT_EQ(last_told<protocol::StartAttempt>()->restarts, 1U);
  end(id, {.status = ExitStatus{}, .ran_out_of_time = true});
  EXPECT_EQ(observed_verdict(job(id)).cause, model::Cause::kTimeLimit);
}

}  // namespace
}  // namespace muster::controller
