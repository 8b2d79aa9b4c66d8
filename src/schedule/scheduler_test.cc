#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "base/ids.h"
#include "schedule/backfill.h"

namespace muster::schedule {
namespace {

using testing::ElementsAre;

struct Bench {
  Machine machine;
  Queue queue;
  std::uint64_t last_id = 0;

  Bench(std::size_t nodes, Resources each) : machine(nodes) {
    for (std::size_t i = 0; i < nodes; ++i) machine.set_node(id_at<NodeId>(i), each, true);
  }

  void add(const request::Job& job, Duration limit, std::int64_t priority = 0) {
    queue.add(JobId{++last_id}, {shape_of(job), limit, priority});
  }

  std::vector<std::uint64_t> pass(Duration now = 0s) {
    std::vector<std::uint64_t> started;
    for (const Slot& slot : run_pass(queue, machine, {now}).starts)
      started.push_back(number(slot.job));
    return started;
  }
};

TEST(Backfill, FillsGapsButNeverDelaysTheHead) {
  Bench bench(2, {4, 100, 0});
  bench.add({.tasks = 4}, 10min);
  bench.add({.tasks = 7}, 1h);
  bench.add({.tasks = 2}, 11min);
  bench.add({.tasks = 2}, 10min);
  bench.add({.tasks = 1}, kNoLimit);
  bench.add({.tasks = 1}, kNoLimit);
  EXPECT_THAT(bench.pass(), ElementsAre(1, 4, 5));
  EXPECT_EQ(forecast(bench.queue, bench.machine, {}, JobId{2})->at, Instant{10min});
  EXPECT_EQ(forecast(bench.queue, bench.machine, {}, JobId{3})->at, Instant{70min});
}

TEST(Backfill, ReservesMemoryAndGpusToo) {
  Bench bench(1, {8, 100, 2});
  bench.add({.gpus_per_node = 1}, 10min);
  bench.add({.memory_per_node_mib = 60, .gpus_per_node = 2}, 1h);
  bench.add({.gpus_per_node = 1}, 1h);
  bench.add({.memory_per_node_mib = 50}, 1h);
  bench.add({.memory_per_node_mib = 40}, 1h);
  EXPECT_THAT(bench.pass(), ElementsAre(1, 5));
}

TEST(Backfill, PassesOverAJobWhoseNodesAreDownAndHonoursPriority) {
  Bench bench(2, {1, 100, 0});
  bench.machine.set_node(NodeId{1}, {1, 100, 0}, false);
  bench.add({.nodes = 2}, 1h, 9);
  bench.add({}, kNoLimit);
  bench.add({}, kNoLimit, 1);
  EXPECT_THAT(bench.pass(), ElementsAre(3));
  EXPECT_FALSE(forecast(bench.queue, bench.machine, {}, JobId{2}));
}

TEST(Backfill, WorkFollowsTheKindsOfJobAndNotTheirNumber) {
  Bench bench(10, {4, 100, 0});
  for (int i = 0; i < 20'000; ++i) bench.add({.cpus_per_task = 3}, 1h);
  EXPECT_EQ(bench.pass().size(), 10U);
  EXPECT_LT(run_pass(bench.queue, bench.machine, {}).fits_tried, 10U);
}

struct Arrival {
  std::uint32_t width = 0;
  Duration limit{};
  Duration length{};
  std::optional<Duration> start;
};

/// EASY on one pool of processors, as the textbook has it.
void plain_easy(std::span<Arrival> jobs, std::uint32_t free, Duration now) {
  const auto is_running = [&](const Arrival& job) {
    return job.start && *job.start + job.length > now;
  };
  for (const Arrival& job : jobs) free -= is_running(job) ? job.width : 0;
  std::optional<Duration> shadow;
  std::uint32_t extra = 0;
  for (Arrival& job : jobs) {
    if (job.start) continue;
    const bool is_long = shadow && now + job.limit > *shadow;
    if (job.width <= free && (!is_long || job.width <= extra)) {
      job.start = now;
      free -= job.width;
      extra -= is_long ? job.width : 0;
    }
    for (Duration then = now; !job.start && !shadow; then += 1s) {
      std::uint32_t room = free;
      for (const Arrival& other : jobs)
        room += is_running(other) && *other.start + other.limit <= then ? other.width : 0;
      if (room < job.width) continue;
      shadow = then;
      extra = room - job.width;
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
    Bench bench(nodes, {8 / nodes, 100, 0});
    std::vector<Arrival> jobs;
    for (Duration now = 0s; now < 60s; now += 1s) {
      for (std::size_t i = 0; i < jobs.size(); ++i) {
        if (jobs[i].start && *jobs[i].start + jobs[i].length == now)
          bench.machine.release(JobId{i + 1});
      }
      if (from_one_to(2) == 1) {
        const std::uint32_t limit = from_one_to(9);
        jobs.push_back({from_one_to(8), limit * 1s, from_one_to(limit) * 1s});
        bench.add({.tasks = jobs.back().width}, jobs.back().limit);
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
