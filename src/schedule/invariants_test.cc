// Random policies, calendars and jobs, against checks that share no code with the scheduler.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <random>

#include "base/ids.h"
#include "schedule/scheduler.h"

namespace muster::schedule {
namespace {

constexpr std::size_t kNodes = 5;
const resource::Amounts kNode{4, 16, 2, {{"fpga", 1}}, 10};
constexpr std::uint64_t kLicences = 3;
constexpr Instant kStart{30 * 24h};
constexpr Instant kNewMonth{31 * 24h};

class World {
 public:
  explicit World(unsigned seed) : random_(seed + 1), scheduler_(random_policy(), kNodes) {
    std::vector<Reservation> reservations;
    for (Instant from = kStart + below(6) * 1h; reservations.size() < 6;
         from = from + below(9) * 1h) {
      Reservation reservation{"c", from, from + (1 + below(6)) * 1h};
      for (std::size_t i = 0; i < kNodes; ++i) {
        if (below(3) != 0) reservation.nodes.push_back(id_at<NodeId>(i));
      }
      if (below(4) != 0) reservation.users = {UserId{below(3)}, UserId{below(3)}};
      reservations.push_back(std::move(reservation));
    }
    scheduler_.calendar = {kNodes, reservations, scheduler_.policy().runs_only_when_booked};
    for (std::size_t i = 0; i < kNodes; ++i)
      set_state(id_at<NodeId>(i), below(3) == 0 ? Machine::State::kAsleep : Machine::State::kOpen);
  }

  void run() {
    for (; now_ < kStart + 48h && !testing::Test::HasFailure(); now_ = now_ + 20min) {
      for (const auto& [job, running_job] : std::map(scheduler_.machine.running())) {
        if (running_job.is_suspended && !running_job.is_leaving) {
          scheduler_.machine.set_end(job, running_job.until + 20min);
        } else if (running_job.until <= now_ || running_job.is_leaving || below(8) == 0) {
          end(job, running_job);
        }
      }
      if (now_ < kStart + 30h && below(3) != 0) submit();
      const Decisions decisions = run_pass(scheduler_, now_);
      for (const Slot& slot : decisions.starts) check_start(slot);
      for (const JobId job : decisions.preemptions) EXPECT_EQ(jobs_.at(job).queue, "idle");
      check_running_jobs();
      check_limits();
      check_budgets();
      for (const Slot& slot : decisions.earmarks) {
        for (const NodePlacement& share : slot.placement)
          set_state(share.node, Machine::State::kOpen);
      }
      starts += decisions.starts.size();
      preemptions += decisions.preemptions.size();
    }
  }

  std::size_t starts = 0;
  std::size_t preemptions = 0;
  bool has_nearly_spent_a_budget = false;

 private:
  struct Job {
    UserId user{};
    std::string group;
    std::string queue;
    Demand demand;
    std::string qos;
  };

  std::uint32_t below(std::uint32_t end) { return static_cast<std::uint32_t>(random_() % end); }

  Policy random_policy() {
    return {.order = id_at<QueueOrder>(below(3)),
            .overdue_after = 5h,
            .switch_wait = below(2) * 1h,
            .queues = {{.name = "main", .billing = {.memory_gib = 256, .gpu = 3}},
                       {.name = "urgent", .is_urgent = true},
                       {.name = "idle", .is_background = true, .suspends = below(2) == 0}},
            .has_fair_share = below(2) == 0,
            .groups = {{"top"}, {.name = "a", .parent = "top"}, {.name = "b", .parent = "top"}},
            .qualities = {{.name = "high", .priority = 1, .usage_factor = 2}},
            .limits = {{.jobs = 2 + below(4)},
                       {.per = Limit::Per::kGroup, .resources = {.cpus = 8 + below(12)}},
                       {.per = Limit::Per::kQueue, .queues = {"urgent"}, .resources = {.gpus = 2}},
                       {.per = Limit::Per::kGroup,
                        .groups = {"top"},
                        .resources = {.memory_mib = 30 + below(40)}},
                       {.per = Limit::Per::kCluster,
                        .qos = {"high"},
                        .resources = {.named = {{"fpga", 1}}},
                        .nodes = 3},
                       {.per = Limit::Per::kJob, .nodes = 2 + below(2)}},
            .budgets = {{"top", 100.0 + below(400)}, {"a", 30.0 + below(200), 0, 1970 * 12}},
            .licences = {{"solver", kLicences}},
            .periods = {{.from = 8h, .until = 18h, .queues = {"main"}, .max_time = 2h}},
            .runs_only_when_booked = below(4) == 0};
  }

  void set_state(NodeId node, Machine::State state) {
    scheduler_.machine.set_node(node, kNode, state, SwitchId{number(node) / 2});
  }

  void submit() {
    Job job{UserId{below(3)}, "", scheduler_.policy().queues[below(5) % 3].name};
    job.group = job.user == UserId{0} ? "a" : "b";
    job.qos = below(4) == 0 ? "high" : "";
    Shape shape{.nodes = below(3),
                .tasks = 2 + below(7),
                .per_node = {.gpus = below(3) / 2, .tmp_mib = below(7)},
                .memory_per_cpu_mib = below(6),
                .exclusive = below(6) == 0};
    if (below(5) == 0) shape.per_node.named = {{"fpga", 1}};
    if (below(5) == 0) shape.others = {{.tasks = 1 + below(3), .per_node = {.gpus = below(2)}}};
    job.demand = {.shape = shape,
                  .limit = (1 + below(12)) * 30min,
                  .account = scheduler_.accounts.open({job.user}, job.group, job.queue, job.qos),
                  .nice = below(2),
                  .is_elastic = below(4) == 0,
                  .switch_wait = scheduler_.policy().switch_wait,
                  .excludes_other_users = below(8) == 0};
    if (below(3) == 0) job.demand.licences = {{"solver", 1 + below(3)}};
    const JobId id{jobs_.size() + 1};
    scheduler_.queue.add({now_, id}, job.demand);
    jobs_[id] = std::move(job);
  }

  /// Gives the billed hours of the part of a job's run that lies within these times.
  double bill(JobId id, const Machine::RunningJob& run, Instant from, Instant until) const {
    const Job& job = jobs_.at(id);
    double rate = 0;
    for (const NodePlacement& share : run.placement) {
      const resource::Amounts& held = share.resources;
      if (job.queue != "idle") rate += static_cast<double>(held.cpus);
      if (job.queue == "main") rate += static_cast<double>(held.memory_mib + 12 * held.gpus) / 4;
    }
    const Duration length = std::min(run.until, until) - std::max(run.since, from);
    return rate * (job.qos == "high" ? 2 : 1) * in_seconds(std::max(length, 0ms)) / 3600;
  }

  void end(JobId id, Machine::RunningJob run) {
    run.until = std::min(run.until, now_);
    scheduler_.accounts.charge(run.account, run.rate, run.since, run.until);
    scheduler_.machine.release(id);
    ended_.emplace(id, std::move(run));
  }

  /// No budget may be overdrawn even if every running job goes on to its limit.
  void check_budgets() {
    std::array<double, 2> by_month{};
    double of_a = 0;
    for (const auto* runs : {&std::as_const(ended_), &scheduler_.machine.running()}) {
      for (const auto& [id, run] : *runs) {
        by_month[0] += bill(id, run, kStart, kNewMonth);
        by_month[1] += bill(id, run, kNewMonth, kNever);
        if (jobs_.at(id).group == "a") of_a += bill(id, run, kStart, kNever);
      }
    }
    const std::vector<Budget>& budgets = scheduler_.policy().budgets;
    for (const double hours : by_month) EXPECT_LE(hours, budgets[0].hours + 1e-6);
    EXPECT_LE(of_a, budgets[1].hours + 1e-6);
    if (by_month[0] > 0.8 * budgets[0].hours || of_a > 0.8 * budgets[1].hours)
      has_nearly_spent_a_budget = true;
  }

  void check_limits() const {
    const std::vector<Limit>& limits = scheduler_.policy().limits;
    std::uint64_t memory = 0;
    std::uint64_t high_nodes = 0;
    std::uint64_t high_fpgas = 0;
    for (const auto& [id, run] : scheduler_.machine.running()) {
      EXPECT_LE(run.placement.size(), limits[5].nodes);
      if (run.is_background) continue;
      for (const NodePlacement& share : run.placement) {
        memory += share.resources.memory_mib;
        if (jobs_.at(id).qos != "high") continue;
        ++high_nodes;
        high_fpgas += resource::amount_of(share.resources.named, "fpga");
      }
    }
    EXPECT_LE(memory, limits[3].resources.memory_mib);
    EXPECT_LE(high_nodes, 3U);
    EXPECT_LE(high_fpgas, 1U);
  }

  void check_calendar(const Job& job, NodeId node, Instant moment) const {
    bool is_booked = false;
    for (const Reservation& reservation : scheduler_.calendar.reservations()) {
      if (moment < reservation.from || moment >= reservation.until ||
          std::ranges::count(reservation.nodes, node) == 0)
        continue;
      EXPECT_TRUE(reservation.users.contains(job.user));
      is_booked = true;
    }
    EXPECT_TRUE(is_booked || !scheduler_.policy().runs_only_when_booked);
  }

  void check_start(const Slot& slot) const {
    const Job& job = jobs_.at(slot.job);
    const Duration granted = slot.until - now_;
    EXPECT_LE(granted, job.demand.limit);
    EXPECT_TRUE(job.demand.is_elastic || 10 * granted >= 9 * job.demand.limit);
    std::uint32_t tasks = 0;
    for (const NodePlacement& share : slot.placement) {
      EXPECT_EQ(scheduler_.machine.state(share.node), Machine::State::kOpen);
      tasks += share.tasks;
    }
    const Shape& shape = job.demand.shape;
    EXPECT_EQ(tasks, shape.tasks + (shape.others.empty() ? 0 : shape.others[0].tasks));
    for (Instant moment = now_; moment < slot.until && job.queue != "idle";
         moment = moment + 10min) {
      for (const NodePlacement& share : slot.placement) check_calendar(job, share.node, moment);
      const Duration hour = moment.since_epoch % 24h;
      EXPECT_FALSE(job.queue == "main" && hour >= 8h && hour < 18h && slot.until - moment > 2h);
    }
  }

  void check_running_jobs() const {
    std::map<NodeId, resource::Amounts> used;
    std::uint64_t licences = 0;
    std::map<NodeId, std::set<UserId>> users;
    std::set<NodeId> kept_for_one;
    std::map<UserId, std::uint64_t> jobs;
    std::map<std::string, resource::Amounts> of_groups;
    std::map<std::string, resource::Amounts> of_queues;
    for (const auto& [id, running_job] : scheduler_.machine.running()) {
      const Job& job = jobs_.at(id);
      licences += resource::amount_of(job.demand.licences, "solver");
      if (!running_job.is_background) ++jobs[job.user];
      for (const NodePlacement& share : running_job.placement) {
        used[share.node] += share.resources;
        if (running_job.is_suspended) used[share.node].cpus -= share.resources.cpus;
        users[share.node].insert(job.user);
        if (job.demand.excludes_other_users) kept_for_one.insert(share.node);
        if (!running_job.is_background) of_groups[job.group] += share.resources;
        of_queues[job.queue] += share.resources;
        if (!running_job.is_leaving) check_calendar(job, share.node, now_);
      }
    }
    for (const auto& [node, all] : used)
      EXPECT_TRUE(all.cpus <= kNode.cpus && all.memory_mib <= kNode.memory_mib &&
                  all.gpus <= kNode.gpus && all.tmp_mib <= kNode.tmp_mib &&
                  resource::amount_of(all.named, "fpga") <= 1);
    EXPECT_LE(licences, kLicences);
    for (const NodeId node : kept_for_one) EXPECT_EQ(users[node].size(), 1U);
    const std::vector<Limit>& limits = scheduler_.policy().limits;
    for (const auto& [user, count] : jobs) EXPECT_LE(count, limits[0].jobs);
    for (const auto& [group, all] : of_groups) EXPECT_LE(all.cpus, limits[1].resources.cpus);
    EXPECT_LE(of_queues["urgent"].gpus, 2U);
  }

  std::minstd_rand random_;
  Scheduler scheduler_;
  std::map<JobId, Job> jobs_;
  std::map<JobId, Machine::RunningJob> ended_;
  Instant now_ = kStart;
};

TEST(Invariants, NoResourceIsGivenTwiceAndNoBookingLimitOrBudgetIsBroken) {
  std::size_t nearly_spent = 0;
  std::size_t starts = 0;
  std::size_t preemptions = 0;
  for (unsigned seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    world.run();
    starts += world.starts;
    preemptions += world.preemptions;
    nearly_spent += world.has_nearly_spent_a_budget ? 1 : 0;
  }
  EXPECT_GT(starts, 1000U);
  EXPECT_GT(preemptions, 20U);
  EXPECT_GT(nearly_spent, 20U);
}

}  // namespace
}  // namespace muster::schedule
