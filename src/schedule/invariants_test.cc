// Random policies, calendars and jobs, against checks that share no code with the scheduler.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "base/ids.h"
#include "schedule/scheduler.h"

namespace muster::schedule {
namespace {

constexpr std::size_t kNodes = 5;
const resource::Amounts kNode{4, 16, 2, {{"fpga", 1}}, 10};
constexpr std::uint64_t kLicences = 3;

class World {
 public:
  explicit World(unsigned seed) : random_(seed + 1), scheduler_(random_policy(), kNodes) {
    std::vector<Reservation> reservations;
    for (Instant from{below(6) * 1h}; reservations.size() < 6; from = from + below(9) * 1h) {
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
    for (; now_ < Instant{48h} && !testing::Test::HasFailure(); now_ = now_ + 20min) {
      for (const auto& [job, running_job] : std::map(scheduler_.machine.running())) {
        if (running_job.until <= now_ || running_job.is_leaving || below(8) == 0)
          scheduler_.machine.release(job);
      }
      if (now_ < Instant{30h} && below(3) != 0) submit();
      const Decisions decisions = run_pass(scheduler_, now_);
      for (const Slot& slot : decisions.starts) check_start(slot);
      for (const JobId job : decisions.preemptions) EXPECT_EQ(jobs_.at(job).queue, "idle");
      check_running_jobs();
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

 private:
  struct Job {
    UserId user{};
    std::string group;
    std::string queue;
    Demand demand;
  };

  std::uint32_t below(std::uint32_t end) { return static_cast<std::uint32_t>(random_() % end); }

  Policy random_policy() {
    return {.order = id_at<QueueOrder>(below(3)),
            .overdue_after = 5h,
            .switch_wait = below(2) * 1h,
            .queues = {{"main"},
                       {.name = "urgent", .is_urgent = true},
                       {.name = "idle", .is_background = true}},
            .has_fair_share = below(2) == 0,
            .limits = {{.jobs = 2 + below(4)},
                       {.per = Limit::Per::kGroup, .resources = {.cpus = 8 + below(12)}},
                       {.per = Limit::Per::kQueue, .queues = {"urgent"}, .resources = {.gpus = 2}}},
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
    Shape shape{.nodes = below(3),
                .tasks = 2 + below(7),
                .per_node = {.gpus = below(3) / 2, .tmp_mib = below(7)},
                .memory_per_cpu_mib = below(6),
                .exclusive = below(6) == 0};
    if (below(5) == 0) shape.per_node.named = {{"fpga", 1}};
    if (below(5) == 0) shape.others = {{.tasks = 1 + below(3), .per_node = {.gpus = below(2)}}};
    job.demand = {.shape = shape,
                  .limit = (1 + below(12)) * 30min,
                  .account = scheduler_.accounts.open({job.user}, job.group, job.queue),
                  .nice = below(2),
                  .is_elastic = below(4) == 0,
                  .switch_wait = scheduler_.policy().switch_wait,
                  .excludes_other_users = below(8) == 0};
    if (below(3) == 0) job.demand.licences = {{"solver", 1 + below(3)}};
    const JobId id{jobs_.size() + 1};
    scheduler_.queue.add({now_, id}, job.demand);
    jobs_[id] = std::move(job);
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
  Instant now_;
};

TEST(Invariants, NoResourceIsGivenTwiceAndNoBookingOrLimitIsBroken) {
  std::size_t starts = 0;
  std::size_t preemptions = 0;
  for (unsigned seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    world.run();
    starts += world.starts;
    preemptions += world.preemptions;
  }
  EXPECT_GT(starts, 1000U);
  EXPECT_GT(preemptions, 20U);
}

}  // namespace
}  // namespace muster::schedule
