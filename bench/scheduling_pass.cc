// Times scheduling passes on a busy cluster, and on one with ten times the nodes, users and jobs.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <random>

#include "base/ids.h"
#include "schedule/scheduler.h"

namespace muster::schedule {
namespace {

double milliseconds_since(std::clock_t began) {
  return 1000 * static_cast<double>(std::clock() - began) / CLOCKS_PER_SEC;
}

/// Has three levels of shares, billing weights, budgets, QOS, limits of each kind, a map of
/// switches, and maintenance in three days. With `has_guests`, half the nodes begin with a guest,
/// which is suspended for the other jobs or else requeued.
class BusyCluster {
 public:
  explicit BusyCluster(std::uint32_t nodes, bool has_guests = false)
      : users_(nodes / 10), scheduler_(policy(), nodes) {
    Reservation maintenance{"maintenance", now_ + 72h, now_ + 80h};
    for (std::uint32_t i = 0; i < nodes; ++i) {
      scheduler_.machine.set_node(NodeId{i}, {64, 256'000, i % 10 == 0 ? 4U : 0U},
                                  Machine::State::kOpen, SwitchId{i / 32});
      maintenance.nodes.push_back(NodeId{i});
    }
    scheduler_.calendar = {nodes, {maintenance}, false};
    if (has_guests) start_guests(nodes / 2);
    do {
      refill();
    } while (run_pass(scheduler_, now_).starts.size() > 10);
  }

  /// Ends one running job in a hundred, and gives the CPU milliseconds until all that can start
  /// have.
  double time_a_pass() {
    now_ = now_ + 5min;
    std::vector<JobId> ended;
    for (const auto& [job, running_job] : scheduler_.machine.running()) {
      const bool ends = !running_job.is_suspended && (running_job.until <= now_ || below(100) == 0);
      if (ends || running_job.is_leaving) ended.push_back(job);
    }
    for (const JobId job : ended) scheduler_.machine.release(job);
    refill();
    const auto began = std::clock();
    for (bool is_done = false; !is_done;) {
      const auto pass_began = std::clock();
      const Decisions decisions = run_pass(scheduler_, now_);
      longest_pass_ = std::max(longest_pass_, milliseconds_since(pass_began));
      starts_ += decisions.starts.size();
      cut_short_ += decisions.was_cut_short ? 1U : 0U;
      is_done =
          (!decisions.was_cut_short || decisions.starts.empty()) && decisions.suspensions.empty();
    }
    return milliseconds_since(began);
  }

  /// The controller answers calls between passes, so this is the longest that it keeps one waiting.
  double longest_pass() const { return longest_pass_; }

  void report(double milliseconds, std::size_t passes) {
    refill();
    fmt::print(
        "{:>6} nodes, {:>6} pending jobs of {:>5} kinds, {:>5} running: {:6.2f} ms "
        "({} starts a pass; {} of {} cut short; {} suspensions)\n",
        scheduler_.machine.size(), scheduler_.queue.size(), scheduler_.queue.lines(),
        scheduler_.machine.running().size(), milliseconds, starts_ / passes, cut_short_, passes,
        scheduler_.machine.suspensions().size());
  }

 private:
  static Policy policy() {
    using Per = Limit::Per;
    Policy rules{.queues = {{.name = "main", .billing = {.memory_gib = 0.25, .gpu = 16}},
                            {.name = "guest", .is_background = true, .suspends = true}},
                 .has_fair_share = true,
                 .groups = {{"science", 2}, {"arts"}},
                 .qualities = {{"normal"}, {.name = "high", .priority = 1, .usage_factor = 2}},
                 .limits = {{.jobs = 200, .resources = {.memory_mib = 20'000'000}},
                            {.per = Per::kJob, .nodes = 64},
                            {.qos = {"high"}, .jobs = 2},
                            {.per = Per::kGroup, .groups = {"arts"}, .resources = {.gpus = 2000}}}};
    for (int i = 0; i < 5; ++i) {
      rules.groups.push_back({fmt::format("school{}", i), 1.0 + i, {}, i < 3 ? "science" : "arts"});
      rules.budgets.push_back({rules.groups.back().name, 1e9, 12});
    }
    for (int i = 0; i < 20; ++i) {
      rules.groups.push_back({std::to_string(i), 1.0 + i, {}, fmt::format("school{}", i % 5)});
      rules.budgets.push_back({std::to_string(i), i == 0 ? 1e4 : 1e8});  // The first runs out.
    }
    return rules;
  }

  std::uint32_t below(std::size_t end) { return static_cast<std::uint32_t>(random_() % end); }

  void start_guests(std::uint32_t count) {
    const Demand demand{{.tasks = 64, .memory_per_cpu_mib = 1000},
                        48h,
                        scheduler_.accounts.open({UserId{}}, "1", "guest")};
    for (; count > 0; --count) scheduler_.queue.add({now_, JobId{++last_id_}}, demand);
    while (scheduler_.queue.size() != 0) run_pass(scheduler_, now_);
  }

  /// Users submit up to five jobs alike at a time.
  void refill() {
    constexpr std::array<Duration, 6> kLimits{30min, 1h, 4h, 12h, 24h, 48h};
    while (scheduler_.queue.size() < 10 * scheduler_.machine.size()) {
      Shape shape{.tasks = 1U << below(7), .memory_per_cpu_mib = 1000U << below(3)};
      if (below(10) == 0) shape = {.nodes = 2U << below(4), .exclusive = true};
      shape.tasks = std::max(shape.tasks, shape.nodes * 64);
      shape.per_node.gpus = shape.nodes == 0 && below(20) == 0 ? 1 : 0;
      const std::uint32_t user = below(users_);
      const Demand demand{shape, kLimits.at(below(kLimits.size())),
                          scheduler_.accounts.open({UserId{user}}, std::to_string(user % 20),
                                                   "main", below(20) == 0 ? "high" : "")};
      for (std::uint32_t count = 1 + below(5); count > 0; --count)
        scheduler_.queue.add({now_, JobId{++last_id_}}, demand);
    }
  }

  std::minstd_rand random_{1};
  std::uint32_t users_;
  Instant now_{1000h};
  Scheduler scheduler_;
  std::uint64_t last_id_ = 0;
  std::size_t starts_ = 0;
  std::size_t cut_short_ = 0;
  double longest_pass_ = 0;
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

int compare() {
  constexpr std::size_t kPasses = 41;
  constexpr double kMostRatio = 12;
  BusyCluster small(1000);
  BusyCluster large(10'000);
  std::vector<double> of_small;
  std::vector<double> of_large;
  for (std::size_t i = 0; i < kPasses; ++i) {
    of_small.push_back(small.time_a_pass());
    of_large.push_back(large.time_a_pass());
  }
  small.report(median(of_small), kPasses);
  large.report(median(of_large), kPasses);
  BusyCluster lent(10'000, /*has_guests=*/true);
  std::vector<double> of_lent;
  for (std::size_t i = 0; i < kPasses; ++i) of_lent.push_back(lent.time_a_pass());
  lent.report(median(of_lent), kPasses);
  fmt::print(
      "with guests, the slowest pass took {:.1f} ms, and the slowest run of them {:.1f} ms\n",
      lent.longest_pass(), std::ranges::max(of_lent));
  const double ratio = median(of_large) / median(of_small);
  fmt::print("ratio {:.1f}, target <= {}: {}; the slowest pass took {:.1f} ms\n", ratio, kMostRatio,
             ratio <= kMostRatio ? "met" : "MISSED", std::ranges::max(of_large));
  return ratio <= kMostRatio ? 0 : 1;
}

}  // namespace
}  // namespace muster::schedule

int main() { return muster::schedule::compare(); }
