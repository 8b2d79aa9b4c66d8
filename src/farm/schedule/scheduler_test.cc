#include "farm/schedule/scheduler.h"

#include <gmock/gmock.h>

#include <random>

#include "base/overloaded.h"

namespace muster::farm {
namespace {

using Why = Scheduler::Fail::Why;

/// A farm on a simulated clock. It checks on the way that no host is given more than it has, and
/// that no task is in two places or is settled twice.
class Farm {
 public:
  struct Task {
    Amounts takes{.cpus = 1};
    Duration length = 1s;
    bool is_bad = false;
    bool fails_first_run = false;
    int runs = 0;
    bool is_out = false;
    bool is_done = false;
    std::optional<Why> failure;
  };

  struct Host {
    Amounts capacity{.cpus = 1};
    int speed = 1;
    Duration comes_at{};
    Duration goes_bad_at = Duration::max();
    Duration is_mended_at = Duration::max();
    Duration goes_at = Duration::max();
    bool is_set_aside = false;
    bool is_gone = false;
    std::deque<TaskId> queue;
    std::map<TaskId, Amounts> running;
  };

  std::vector<Task> tasks;
  std::vector<Host> hosts;

  /// Gives the time that it took.
  Duration run(std::uint32_t retries = 0) {
    Scheduler& scheduler = scheduler_.emplace(retries);
    for (std::size_t i = 0; i < tasks.size(); ++i) scheduler.add(id_at<TaskId>(i), tasks[i].takes);
    for (std::size_t i = 0; i < hosts.size(); ++i) schedule_stay(id_at<WorkerId>(i));
    for (Duration tick = 0ms; !scheduler.is_over() && now_ < 24h;) {
      const bool is_tick = events_.empty() || events_.begin()->first > tick;
      now_ = is_tick ? std::exchange(tick, tick + 100ms) : events_.begin()->first;
      if (!is_tick) events_.extract(events_.begin()).mapped()();
      scheduler.expect_more(came_ < hosts.size());
      for (const auto& effect : scheduler.advance(now_)) perform(effect);
    }
    EXPECT_TRUE(scheduler.is_over());
    return now_;
  }

  int total_runs() const {
    int runs = 0;
    for (const Task& task : tasks) runs += task.runs;
    return runs;
  }

  std::size_t done() const {
    return static_cast<std::size_t>(std::ranges::count_if(tasks, &Task::is_done));
  }

 private:
  void schedule_stay(WorkerId id) {
    Host& host = hosts[number(id)];
    events_.emplace(host.comes_at, [this, id, &host] {
      ++came_;
      scheduler_->on_joined(id, host.capacity);
    });
    if (host.goes_at == Duration::max()) return;
    events_.emplace(host.goes_at, [this, id, &host] {
      host.is_gone = true;
      scheduler_->on_leaving(id);
    });
    events_.emplace(host.goes_at + 1s, [this, id, &host] {
      for (const TaskId task : host.queue) tasks[number(task)].is_out = false;
      for (const auto& [task, takes] : host.running) tasks[number(task)].is_out = false;
      scheduler_->on_gone(id);
    });
  }

  void perform(const Scheduler::Effect& effect) {
    std::visit(
        Overloaded{
            [this](const Scheduler::Assign& assign) {
              Host& host = hosts[number(assign.worker)];
              EXPECT_FALSE(host.is_gone || host.is_set_aside);
              for (const TaskId id : assign.tasks) {
                Task& task = tasks[number(id)];
                EXPECT_FALSE(std::exchange(task.is_out, true) || task.is_done || task.failure);
                host.queue.push_back(id);
              }
              start_queued(assign.worker);
            },
            [this](const Scheduler::Fail& fail) {
              Task& task = tasks[number(fail.task)];
              EXPECT_FALSE(task.is_out || task.is_done || task.failure);
              task.failure = fail.why;
            },
            [this](Scheduler::SetAside action) {
              hosts[number(action.worker)].is_set_aside = true;
            },
            [this](Scheduler::TakeBack action) {
              hosts[number(action.worker)].is_set_aside = false;
            },
        },
        effect);
  }

  void start_queued(WorkerId id) {
    Host& host = hosts[number(id)];
    for (; !host.queue.empty(); host.queue.pop_front()) {
      const TaskId task = host.queue.front();
      Amounts used = tasks[number(task)].takes;
      for (const auto& [other, takes] : host.running) {
        used += takes;
      }
      if (!host.capacity.covers(used)) {
        EXPECT_EQ(tasks[number(task)].takes,
                  Amounts{.cpus = 1});  // Only the smallest are sent ahead.
        return;
      }
      host.running[task] = tasks[number(task)].takes;
      ++tasks[number(task)].runs;
      const bool is_broken = now_ >= host.goes_bad_at && now_ < host.is_mended_at;
      const Duration length = is_broken ? 1ms : tasks[number(task)].length / host.speed;
      events_.emplace(now_ + length, [=, this] { end(id, task, length, is_broken); });
    }
  }

  void end(WorkerId id, TaskId task_id, Duration length, bool is_broken) {
    Host& host = hosts[number(id)];
    Task& task = tasks[number(task_id)];
    if (host.is_gone) return;
    host.running.erase(task_id);
    task.is_out = false;
    task.is_done = !is_broken && !task.is_bad && !(task.fails_first_run && task.runs == 1);
    if (task.is_done) {
      scheduler_->on_succeeded(id, task_id, in_seconds(length));
    } else {
      scheduler_->on_failed(id, task_id, /*may_be_host=*/number(task_id) % 100 == 99);
    }
    start_queued(id);
  }

  std::optional<Scheduler> scheduler_;
  std::multimap<Duration, std::function<void()>> events_;
  Duration now_{};
  std::size_t came_ = 0;
};

TEST(Scheduler, TheSlowestHostDoesNotMakeTheTail) {
  for (std::size_t count = 30; count < 100; ++count) {
    Farm farm;
    farm.tasks.assign(count, {.length = 4s});
    farm.hosts = {{.speed = 1}, {.speed = 2}, {.speed = 4}};
    std::size_t best = 0;  // The first second by which the three can have done them all.
    while (best / 4 + best / 2 + best < count) ++best;
    EXPECT_LE(farm.run(), best * 1s + 100ms) << count;
  }
}

TEST(Scheduler, ATaskRunsOnceMoreForEachRetryAndNoOftener) {
  for (const std::uint32_t retries : {0U, 2U}) {
    for (const std::size_t hosts : {1U, 3U}) {
      Farm farm;
      farm.tasks.resize(30);
      farm.tasks[7].is_bad = farm.tasks[29].is_bad = true;
      farm.hosts.resize(hosts);
      farm.run(retries);
      EXPECT_EQ(farm.done(), 28U);
      EXPECT_EQ(farm.total_runs(), 30 + 2 * static_cast<int>(retries));
    }
  }
}

TEST(Scheduler, AHostThatFailsEverythingCostsNoTask) {
  for (const std::uint32_t retries : {0U, 1U, 5U}) {
    Farm farm;
    farm.tasks.assign(90, {.length = 1min});
    farm.hosts = {
        {.capacity = {4}, .goes_bad_at = 0s}, {.comes_at = 3s}, {.goes_bad_at = 5min}, {}};
    farm.run(retries);
    EXPECT_EQ(farm.done(), 90U);
    EXPECT_TRUE(farm.hosts[0].is_set_aside && farm.hosts[2].is_set_aside);
    EXPECT_LE(farm.total_runs(), 90 + 40);
  }
}

TEST(Scheduler, AHostThatIsMendedIsUsedAgain) {
  Farm farm;
  farm.tasks.assign(90, {.length = 1min});
  farm.hosts = {{.goes_bad_at = 0s, .is_mended_at = 1min}, {}};
  EXPECT_LE(farm.run(), 52min);
  EXPECT_EQ(farm.done(), 90U);
}

TEST(Scheduler, TheLastHostIsNeverSetAside) {
  for (std::uint32_t slots = 1; slots <= 6; ++slots) {
    Farm farm;
    farm.tasks.assign(40, {.fails_first_run = true});
    farm.hosts = {{.capacity = {slots}}, {.capacity = {slots}, .speed = 2}, {.capacity = {3}}};
    EXPECT_LT(farm.run(1), Scheduler::kTimeAside);
    EXPECT_EQ(farm.done(), 40U);
  }
}

TEST(Scheduler, BadTasksCostNoHostAndFewRuns) {
  Farm farm;
  farm.tasks.assign(1000, {.is_bad = true});
  std::fill_n(farm.tasks.begin(), 20, Farm::Task{});
  farm.hosts.resize(4);
  farm.run();
  EXPECT_EQ(farm.done(), 20U);
  EXPECT_EQ(std::ranges::count_if(farm.hosts, &Farm::Host::is_set_aside), 0);
  EXPECT_LE(farm.total_runs(), 1100);
}

TEST(Scheduler, GivesUpOnATaskThatFitsNowhereOrOutlastsEveryHost) {
  Farm farm;
  farm.tasks = {{.takes = {.cpus = 1, .gpus = 1}}, {.length = 1h}};
  for (int i = 0; i < 6; ++i)
    farm.hosts.push_back({.comes_at = i * 1min, .goes_at = i * 1min + 50s});
  farm.run();
  EXPECT_EQ(farm.tasks[0].failure, Why::kFitsNoHost);
  EXPECT_EQ(farm.tasks[1].failure, Why::kLostTooOften);
}

TEST(Scheduler, SettlesEveryTaskOnceWhateverBefallsTheHosts) {
  for (std::uint32_t seed = 1; seed <= 300; ++seed) {
    SCOPED_TRACE(seed);
    std::minstd_rand random(seed);
    const auto below = [&](std::uint32_t limit) {
      return static_cast<std::uint32_t>(random() % limit);
    };
    const bool has_bad_hosts = seed % 2 == 0;
    const std::uint32_t longest_ms = seed % 3 == 0 ? 8 : 2000;
    Farm farm;
    for (std::uint32_t i = below(150); i > 0; --i) {
      farm.tasks.push_back(
          {.takes = seed % 5 == 0 ? Amounts{1 + below(2), below(3), below(2)} : Amounts{.cpus = 1},
           .length = Duration(1 + below(longest_ms)),
           .is_bad = below(seed % 7 == 0 ? 2 : 20) == 0});
    }
    farm.hosts.push_back({.capacity = {2, 2, 1}});
    for (std::uint32_t i = below(5); i > 0; --i) {
      Farm::Host host{.capacity = {1 + below(4), below(8), below(3)},
                      .comes_at = Duration(below(longest_ms))};
      if (below(3) == 0) host.goes_at = host.comes_at + Duration(below(10 * longest_ms));
      if (has_bad_hosts && below(2) == 0) host.goes_bad_at = Duration(below(5 * longest_ms));
      farm.hosts.push_back(host);
    }
    farm.run(below(3));
    for (const Farm::Task& task : farm.tasks) {
      ASSERT_NE(task.is_done, task.failure.has_value());
      ASSERT_TRUE(has_bad_hosts || task.is_done != task.is_bad);
    }
    for (const Farm::Host& host : farm.hosts) {
      ASSERT_FALSE(host.is_set_aside && host.goes_bad_at == Duration::max());
    }
  }
}

TEST(Scheduler, KeepsThousandsOfHostsBusy) {
  Farm farm;
  farm.tasks.assign(20'000, {.length = 10s});
  farm.hosts.resize(2000);
  EXPECT_LE(farm.run(), 100s);
}

TEST(Scheduler, TasksThatAreHandedBackKeepTheOrderOfTheList) {
  Scheduler scheduler(0);
  for (std::size_t i = 0; i < 1000; ++i) scheduler.add(id_at<TaskId>(i), {.cpus = 1});
  std::map<WorkerId, std::deque<TaskId>> held;
  const auto hand_out = [&] {
    for (const auto& effect : scheduler.advance(0s)) {
      const auto& assign = std::get<Scheduler::Assign>(effect);
      std::ranges::copy(assign.tasks, std::back_inserter(held[assign.worker]));
    }
  };
  const auto finish_one = [&](WorkerId id, double seconds) {
    scheduler.on_succeeded(id, held[id].front(), seconds);
    held[id].pop_front();
    hand_out();
  };
  const WorkerId early{0};
  const WorkerId late{1};
  for (const WorkerId id : {early, late}) scheduler.on_joined(id, {.cpus = 1});
  hand_out();
  for (const WorkerId id : {early, early, late, late}) finish_one(id, 0.001);
  ASSERT_GT(held[early].size(), 10);
  ASSERT_GT(held[late].front(), held[early].back());

  const TaskId first_waiting = held[early][1];
  for (const WorkerId id : {late, early}) {
    for (std::size_t i = 1; i < held[id].size(); ++i) scheduler.on_returned(id, held[id][i]);
    held[id].resize(1);
  }
  finish_one(late, 60);
  EXPECT_THAT(held[late], testing::ElementsAre(first_waiting));
}

}  // namespace
}  // namespace muster::farm
