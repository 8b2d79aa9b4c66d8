#include "schedule/scheduler.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "base/ids.h"

namespace muster::schedule {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct SchedulerBench : Scheduler {
  std::uint64_t last_id = 0;
  Instant now;
  std::vector<Upcoming::Job> upcoming;

  SchedulerBench(std::size_t nodes, const resource::Amounts& each,
                 Policy rules = {.order = QueueOrder::kEasy})
      : Scheduler(std::move(rules), nodes) {
    for (std::size_t i = 0; i < nodes; ++i)
      machine.set_node(id_at<NodeId>(i), each, Machine::State::kOpen, id_at<SwitchId>(i / 2));
  }

  AccountId account(std::uint32_t user, const std::string& in = "main") {
    return accounts.open({UserId{user}}, "other", in);
  }

  void add(const model::JobSpec& job, Duration limit, std::uint32_t user = 0) {
    queue.add({now, JobId{++last_id}},
              {.shape = shape_of(job.first()),
               .limit = limit,
               .account = account(user, job.queue.empty() ? "main" : job.queue),
               .nice = job.nice,
               .is_elastic = limit == kNoLimit,
               .switch_wait = policy().switch_wait});
  }

  Decisions decide(Duration at) { return run_pass(*this, now = {at}); }

  std::vector<std::uint64_t> pass(Duration at = 0s) {
    std::vector<std::uint64_t> started;
    for (const Slot& slot : decide(at).starts) started.push_back(number(slot.job));
    return started;
  }

  void add_upcoming(Duration at, std::uint32_t tasks, Duration limit) {
    const Demand demand{
        .shape = shape_of(model::Component{.tasks = tasks}), .limit = limit, .account = account(0)};
    upcoming.push_back({{Instant{at}, JobId{++last_id}}, {demand}});
  }

  std::optional<Duration> start_of(std::uint64_t id) const {
    for (const Slot& slot : forecast(*this, {accounts, upcoming}, now, JobId{id})) {
      if (slot.job == JobId{id}) return slot.at.since_epoch;
    }
    return std::nullopt;
  }
};

TEST(Backfill, FillsGapsButNeverDelaysTheHead) {
  SchedulerBench bench(2, {4, 100, 0});
  bench.add({.components = {{.tasks = 4}}}, 10min);
  bench.add({.components = {{.tasks = 7}}}, 1h);
  bench.add({.components = {{.tasks = 2}}}, 11min);
  bench.add({.components = {{.tasks = 2}}}, 10min);
  bench.add({.components = {{.tasks = 1}}}, kNoLimit);
  bench.add({.components = {{.tasks = 1}}}, kNoLimit);
  EXPECT_THAT(bench.pass(), ElementsAre(1, 4, 5));
  EXPECT_EQ(bench.start_of(2), 10min);
  EXPECT_EQ(bench.start_of(3), 70min);
}

TEST(Forecast, AnUpcomingJobWaitsForItsTimeAndThenForItsTurn) {
  SchedulerBench bench(1, {4, 100, 0});
  bench.add({.components = {{.tasks = 4}}}, 1h);
  bench.add({.components = {{.tasks = 4}}}, 1h);
  bench.add_upcoming(10min, 4, 1h);
  bench.add_upcoming(5h, 4, 1h);
  bench.add_upcoming(1000 * 24h, 4, 1h);
  EXPECT_THAT(bench.pass(), ElementsAre(1));
  EXPECT_EQ(bench.start_of(3), 2h);
  EXPECT_EQ(bench.start_of(4), 5h);
  EXPECT_EQ(bench.start_of(5), 1000 * 24h);
}

TEST(Forecast, PromisesNoNodesThatTheUnseenPartOfTheQueueWouldTake) {
  SchedulerBench bench(1, {4, 100, 0});
  for (int i = 0; i < 2500; ++i) bench.add({}, 1h);
  bench.add_upcoming(10min, 1, 1h);
  EXPECT_EQ(bench.start_of(1999), 499h);
  EXPECT_EQ(bench.start_of(2501), std::nullopt);
}

TEST(Forecast, ABootDelaysAJobAndThoseBehindIt) {
  SchedulerBench bench(1, {4, 100, 0});
  bench.machine.set_node(NodeId{0}, {4, 100, 0}, Machine::State::kAsleep);
  bench.add_upcoming(1h, 4, 1h);
  bench.add_upcoming(1h, 4, 1h);
  ASSERT_GT(bench.policy().boot_time, 0ms);
  EXPECT_EQ(bench.start_of(1), 1h + bench.policy().boot_time);
  EXPECT_EQ(bench.start_of(2), 2h + bench.policy().boot_time);
}

TEST(Backfill, ReservesMemoryAndGpusToo) {
  SchedulerBench bench(1, {8, 100, 2});
  bench.add({.components = {{.per_node = {.gpus = 1}}}}, 10min);
  bench.add({.components = {{.per_node = {.memory_mib = 60, .gpus = 2}}}}, 1h);
  bench.add({.components = {{.per_node = {.gpus = 1}}}}, 1h);
  bench.add({.components = {{.per_node = {.memory_mib = 50}}}}, 1h);
  bench.add({.components = {{.per_node = {.memory_mib = 40}}}}, 1h);
  EXPECT_THAT(bench.pass(), ElementsAre(1, 5));
}

TEST(Backfill, PassesOverAJobWhoseNodesAreDownAndHonoursPriority) {
  SchedulerBench bench(2, {1, 100, 0});
  bench.machine.set_node(NodeId{1}, {1, 100, 0}, Machine::State::kClosed);
  bench.add({.components = {{.nodes = 2}}}, 1h);
  bench.add({.nice = 1}, kNoLimit);
  bench.add({}, kNoLimit);
  EXPECT_THAT(bench.pass(), ElementsAre(3));
  EXPECT_FALSE(bench.start_of(2));
}

TEST(Backfill, WorkFollowsTheKindsOfJobAndNotTheirNumber) {
  SchedulerBench bench(10, {4, 100, 0});
  for (int i = 0; i < 20'000; ++i) bench.add({.components = {{.cpus_per_task = 3}}}, 1h);
  EXPECT_EQ(bench.pass().size(), 10U);
  EXPECT_LT(bench.decide(0s).work, 200U);
}

TEST(Scheduler, AJobThatALimitHoldsGainsNoAgeAndNoReservation) {
  SchedulerBench bench(1, {2}, {.limits = {{.jobs = 1}}});
  for (int i = 0; i < 2; ++i) bench.add({}, 2h, 1);
  bench.add({}, 3h, 2);
  EXPECT_THAT(bench.pass(), ElementsAre(1, 3));
  bench.now = {1h};
  bench.add({}, 2h, 3);
  bench.machine.release(JobId{1});
  EXPECT_THAT(bench.pass(2h), ElementsAre(4));
}

TEST(Scheduler, UsersShareAnIdleClusterWithinOnePass) {
  SchedulerBench bench(1, {4}, {.has_fair_share = true});
  for (int i = 0; i < 20; ++i) bench.add({}, 1h, i < 10 ? 1 : 2);
  EXPECT_THAT(bench.pass(), ElementsAre(1, 11, 2, 12));
}

TEST(Scheduler, AWideJobIsRescuedFromAStreamOfBetterOnes) {
  SchedulerBench bench(1, {2}, {.overdue_after = 10h});
  bench.add({}, 1h);
  bench.add({.components = {{.tasks = 2}}, .nice = 5}, 1h);
  Duration now = 0s;
  for (; !bench.machine.running().contains(JobId{2}) && now < 100h; now += 30min) {
    for (const auto& [job, running_job] : std::map(bench.machine.running())) {
      if (running_job.until <= Instant{now}) bench.machine.release(job);
    }
    if (now > 0s) bench.add({}, 1h);
    bench.pass(now);
  }
  EXPECT_GT(now, 10h);
  EXPECT_LE(now, 12h);
}

TEST(Scheduler, ARescuedJobThatCannotStartHoldsUpNobody) {
  for (const std::uint32_t tasks : {4U, 5U}) {
    SchedulerBench bench(1, {8}, {.overdue_after = 1h, .limits = {{.resources = {.cpus = 4}}}});
    bench.calendar = {1, {{"m", {900h}, {901h}, {NodeId{0}}}}, false};
    bench.add({.components = {{.tasks = tasks}}}, kNoLimit);
    bench.now = {2h};
    bench.add({}, 1min);
    EXPECT_THAT(bench.pass(2h), ElementsAre(2));
  }
}

TEST(Scheduler, KeepsHeadroomUnderALimitForARescuedJob) {
  SchedulerBench bench(1, {8}, {.overdue_after = 1h, .limits = {{.resources = {.cpus = 4}}}});
  bench.add({}, 3h);
  bench.add({.components = {{.tasks = 4}}}, 3h);
  bench.pass();
  bench.now = {2h};
  bench.add({}, 3h);
  EXPECT_THAT(bench.pass(2h), IsEmpty());
}

TEST(Scheduler, KeepsTonightsSlotForALongJobAndTodaysForAWideOne) {
  SchedulerBench bench(
      2, {1},
      {.order = QueueOrder::kEasy, .periods = {{.from = 8h, .until = 18h, .max_time = 1h}}});
  bench.now = {16h};
  bench.add({}, 30min);
  bench.add({.components = {{.nodes = 2}}}, 6h);
  bench.add({.components = {{.nodes = 2}}}, 1h);
  bench.add({}, 1h);
  EXPECT_THAT(bench.pass(16h), ElementsAre(1));
  EXPECT_EQ(bench.start_of(2), 18h);
  EXPECT_EQ(bench.start_of(3), 16h + 30min);
  EXPECT_EQ(bench.start_of(4), 24h);  // At 17:30 it would run into the long job's slot.
}

TEST(Scheduler, StartsBeforeMaintenanceOnlyWhatEndsInTime) {
  SchedulerBench bench(1, {4});
  bench.calendar = {1, {{"m", {2h}, {5h}, {NodeId{0}}}}, false};
  for (const Duration limit : {kNoLimit, Duration(2h + 1s), Duration(2h)}) bench.add({}, limit);
  EXPECT_THAT(bench.pass(), ElementsAre(3));
  EXPECT_EQ(bench.start_of(1), 5h);
}

TEST(Scheduler, CutsALimitToFitABookingOnlyIfItIsUnstatedOrNearlyFits) {
  SchedulerBench bench(1, {4});
  bench.calendar = {1, {{"b", {1h}, {2h}, {NodeId{0}}, {UserId{1}}}}, true};
  for (const Duration limit : {kNoLimit, Duration(1h), Duration(2h)}) bench.add({}, limit, 1);
  bench.add({}, 1min, 2);
  EXPECT_THAT(bench.pass(), IsEmpty());
  EXPECT_THAT(bench.pass(1h + 1s), ElementsAre(1, 2));
  EXPECT_EQ(bench.machine.running().at(JobId{1}).until, Instant{2h});
}

TEST(Scheduler, PreemptsOnlyTheYoungestBackgroundJobsThatAreInTheWay) {
  SchedulerBench bench(1, {4}, {.queues = {{"main"}, {.name = "idle", .is_background = true}}});
  for (int i = 0; i < 3; ++i) {
    bench.add({.queue = "idle"}, kNoLimit);
    bench.pass(i * 1s);
  }
  bench.add({.components = {{.tasks = 2}}}, 1h);
  bench.add({.queue = "idle"}, kNoLimit);
  const Decisions first = bench.decide(5s);
  EXPECT_THAT(first.preemptions, ElementsAre(JobId{3}));
  EXPECT_THAT(first.starts, IsEmpty());
  EXPECT_THAT(bench.decide(6s).preemptions, IsEmpty());
  bench.machine.release(JobId{3});
  EXPECT_THAT(bench.pass(7s), ElementsAre(4));
}

TEST(Scheduler, WaitsForFewerSwitchesOnlySoLong) {
  SchedulerBench bench(4, {1}, {.switch_wait = 10min});
  for (const std::size_t node : {0U, 2U})
    bench.machine.occupy(JobId{90 + node},
                         {{1h}, {{id_at<NodeId>(node), 1, {1}}}, bench.account(0)});
  bench.add({.components = {{.nodes = 2}}}, 1h);
  EXPECT_EQ(bench.decide(0s).again_at, Instant{10min});
  EXPECT_THAT(bench.pass(10min), ElementsAre(1));
}

struct EasyJob {
  std::uint32_t width = 0;
  Duration limit{};
  Duration length{};
  std::optional<Duration> start;
};

/// EASY on one pool of processors, as the textbook has it.
void plain_easy(std::span<EasyJob> jobs, std::uint32_t free, Duration now) {
  const auto is_running = [&](const EasyJob& job) {
    return job.start && *job.start + job.length > now;
  };
  for (const EasyJob& job : jobs) free -= is_running(job) ? job.width : 0;
  std::optional<Duration> shadow;
  std::uint32_t extra = 0;
  for (EasyJob& job : jobs) {
    if (job.start) continue;
    const bool is_long = shadow && now + job.limit > *shadow;
    if (job.width <= free && (!is_long || job.width <= extra)) {
      job.start = now;
      free -= job.width;
      extra -= is_long ? job.width : 0;
    }
    for (Duration then = now; !job.start && !shadow; then += 1s) {
      std::uint32_t free_then = free;
      for (const EasyJob& other : jobs)
        free_then += is_running(other) && *other.start + other.limit <= then ? other.width : 0;
      if (free_then < job.width) continue;
      shadow = then;
      extra = free_then - job.width;
    }
  }
}

TEST(Backfill, StartsEachJobWhenPlainEasyWould) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    std::minstd_rand random(seed + 1);
    const auto from_one_to = [&](std::uint32_t most) {
      return 1 + static_cast<std::uint32_t>(random() % most);
    };
    const std::uint32_t nodes = 1U << seed % 4;
    SchedulerBench bench(nodes, {8 / nodes, 100, 0});
    std::vector<EasyJob> jobs;
    for (Duration now = 0s; now < 60s; now += 1s) {
      for (std::size_t i = 0; i < jobs.size(); ++i) {
        if (jobs[i].start && *jobs[i].start + jobs[i].length == now)
          bench.machine.release(JobId{i + 1});
      }
      if (from_one_to(2) == 1) {
        const std::uint32_t limit = from_one_to(9);
        jobs.push_back({from_one_to(8), limit * 1s, from_one_to(limit) * 1s});
        bench.add({.components = {{.tasks = jobs.back().width}}}, jobs.back().limit);
      }
      plain_easy(jobs, 8, now);
      std::vector<std::uint64_t> expected;
      for (std::size_t i = 0; i < jobs.size(); ++i) {
        if (jobs[i].start == now) expected.push_back(i + 1);
      }
      ASSERT_EQ(bench.pass(now), expected) << "seed " << seed << " at " << now.count();
    }
  }
}

}  // namespace
}  // namespace muster::schedule
