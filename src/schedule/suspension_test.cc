#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <map>
#include <random>
#include <set>

#include "base/ids.h"
#include "schedule/scheduler.h"

namespace muster::schedule {
namespace {

constexpr Duration kGrace = 5min;
const resource::Amounts kLentNode{4, 16, 2};

/// Nodes with an owners' queue, and two for guests: those of "guest" are suspended, and those of
/// "idle" requeued. It plays the controller, which repeats a pass until nothing more happens.
struct LentNodes : Scheduler {
  explicit LentNodes(std::size_t nodes)
      : Scheduler({.order = QueueOrder::kEasy,
                   .overdue_after = 10h,
                   .queues = {{.name = "own"},
                              {.name = "guest",
                               .is_background = true,
                               .suspends = true,
                               .checkpoint_time = kGrace},
                              {.name = "idle", .is_background = true}}},
                  nodes) {
    for (std::size_t i = 0; i < nodes; ++i)
      machine.set_node(id_at<NodeId>(i), kLentNode, Machine::State::kOpen);
  }

  JobId add(const std::string& in, const Shape& shape, Duration limit = 1h) {
    const JobId id{++last_id};
    queue.add({now, id}, {shape, limit, accounts.open({UserId{}}, "other", in)});
    return id;
  }

  void pass(Duration later = 0ms) {
    now = now + later;
    do {
      last = run_pass(*this, now);
      on_pass();
      for (const JobId id : last.preemptions) {
        requeued.insert(id);
        machine.release(id);
      }
    } while (!last.preemptions.empty() || !last.suspensions.empty());
  }

  std::string state(JobId id) const {
    if (requeued.contains(id)) return "requeued";
    if (!machine.running().contains(id)) return "waiting";
    const Machine::RunningJob& job = machine.running().at(id);
    return job.is_suspended ? "suspended" : job.suspend_at != kNever ? "warned" : "running";
  }

  Instant now{1h};
  std::uint64_t last_id = 0;
  Decisions last;
  std::set<JobId> requeued;
  std::function<void()> on_pass = [] {};
};

TEST(Suspension, AGuestLendsItsCpusAfterTheGraceTimeAndResumesBeforeANewOne) {
  LentNodes site(2);
  const JobId wide = site.add("guest", {.nodes = 2, .tasks = 8, .per_node = {.memory_mib = 8}});
  site.pass();
  const JobId owner = site.add("own", {.tasks = 4, .per_node = {.memory_mib = 8}});
  const JobId later = site.add("guest", {.tasks = 1});
  site.pass();
  EXPECT_EQ(site.state(wide), "warned");
  EXPECT_EQ(site.last.again_at, site.now + kGrace);
  EXPECT_EQ(forecast(site, {site.accounts}, site.now, owner).back().at, site.now + kGrace);
  // The guest has 55 minutes left when it is suspended for an hour.
  EXPECT_EQ(forecast(site, {site.accounts}, site.now, later).back().at, site.now + 2h);
  site.pass(kGrace - 1s);
  EXPECT_EQ(site.state(owner), "waiting");
  site.pass(1s);
  EXPECT_EQ(site.state(wide) + site.state(owner) + site.state(later), "suspendedrunningwaiting");
  EXPECT_THAT(site.machine.suspended_on(NodeId{1}), testing::ElementsAre(wide));
  site.machine.release(owner);
  site.pass(1min);
  EXPECT_EQ(site.state(wide) + site.state(later), "runningwaiting");
  EXPECT_THAT(site.machine.suspended_on(NodeId{1}), testing::IsEmpty());
}

TEST(Suspension, AGuestThatIsNoLongerInTheWayIsLeftAlone) {
  LentNodes site(1);
  const JobId guest = site.add("guest", {.tasks = 4});
  site.pass();
  const JobId owner = site.add("own", {.tasks = 1});
  site.pass();
  site.queue.remove(owner);
  site.pass(kGrace);
  EXPECT_EQ(site.state(guest), "running");
}

TEST(Suspension, OnlyAGuestWhoseMemoryOrGpusAreNeededIsRequeued) {
  LentNodes site(2);
  const JobId small = site.add("guest", {.tasks = 4, .per_node = {.memory_mib = 4}});
  site.pass();
  const JobId large = site.add("guest", {.tasks = 4, .per_node = {.memory_mib = 12, .gpus = 2}});
  site.pass();
  site.add("own", {.tasks = 4, .per_node = {.memory_mib = 12}});
  site.pass();
  site.pass(kGrace);
  EXPECT_EQ(site.state(small) + site.state(large), "suspendedrunning");
  const JobId second = site.add("own", {.tasks = 1, .per_node = {.gpus = 1}});
  site.pass();
  EXPECT_EQ(site.state(large) + site.state(second), "requeuedrunning");
}

TEST(Suspension, AGuestWaitsForItsOwnCpusButNotForJobsThatFitBesideIt) {
  LentNodes site(1);
  const JobId first = site.add("own", {.tasks = 2});
  const JobId guest = site.add("guest", {.tasks = 2});
  site.pass();
  const JobId borrower = site.add("own", {.tasks = 1});
  site.pass();
  site.pass(kGrace);
  site.machine.release(first);
  site.add("own", {.tasks = 1});
  site.pass(1min);
  EXPECT_EQ(site.state(guest), "suspended");
  site.machine.release(borrower);
  site.pass(1min);
  EXPECT_EQ(site.state(guest), "running");
}

TEST(Suspension, AGuestThatIsOverdueIsRequeued) {
  LentNodes site(1);
  const JobId guest = site.add("guest", {.tasks = 4});
  site.pass();
  site.add("own", {.tasks = 4}, kNoLimit);
  site.pass();
  site.pass(kGrace);
  EXPECT_EQ(site.last.again_at, site.now + 10h);
  site.pass(10h);
  EXPECT_EQ(site.state(guest), "requeued");
}

/// Gives random jobs particular CPUs, as the agents do, and moves the clock only to the moments at
/// which the controller would run a pass.
class RandomGuests {
 public:
  explicit RandomGuests(unsigned seed) : random_(seed + 1) {
    site_.on_pass = [this] { check_pass(); };
  }

  void run() {
    Instant next_arrival = site_.now;
    for (int arrivals = 60; !testing::Test::HasFailure();) {
      if (arrivals > 0 && next_arrival <= site_.now) {
        submit();
        next_arrival = --arrivals > 0 ? site_.now + (1 + below(30)) * 1min : kNever;
      }
      site_.pass();
      Instant next = std::min(next_arrival, site_.last.again_at);
      for (const auto& [id, job] : site_.machine.running()) {
        if (!job.is_suspended) next = std::min(next, job.until);
      }
      if (next == kNever) break;
      move_to(next);
    }
    EXPECT_EQ(site_.machine.running().size() + site_.queue.size(), 0U);
  }

  std::size_t resumptions = 0;
  std::size_t promises_kept = 0;

 private:
  static constexpr std::size_t kNodes = 3;
  using Cpu = std::pair<NodeId, std::uint64_t>;

  std::uint32_t below(std::uint32_t end) { return static_cast<std::uint32_t>(random_() % end); }

  void submit() {
    const std::uint32_t nodes = 1 + below(kNodes);
    site_.add(site_.policy().queues[below(5) % 3].name,
              {.nodes = nodes,
               .tasks = nodes * (1 + below(4)),
               .per_node = {.memory_mib = below(10), .gpus = below(4) / 3},
               .exclusive = below(12) == 0},
              (1 + below(60)) * 1min);
  }

  void move_to(Instant later) {
    for (const auto& [id, job] : std::map(site_.machine.running())) {
      if (job.is_suspended) {
        EXPECT_LE(later - job.suspend_at, site_.policy().overdue_after);
        site_.machine.set_end(id, job.until + (later - site_.now));
      } else if (job.until <= later) {
        site_.machine.release(id);
      }
    }
    site_.now = later;
  }

  /// A borrower takes lent CPUs first, which is the worst that an agent can do.
  void pin(const Slot& slot) {
    for (const NodePlacement& share : slot.placement) {
      std::vector<Cpu> open;
      for (std::uint64_t i = 0; i < kLentNode.cpus; ++i) {
        const Cpu cpu{share.node, i};
        if (holders(cpu, /*are_suspended=*/false) != 0) continue;
        if (holders(cpu, /*are_suspended=*/true) == 0) {
          open.push_back(cpu);
        } else if (share.borrows_cpus) {
          open.insert(open.begin(), cpu);
        }
      }
      ASSERT_GE(open.size(), share.resources.cpus);
      open.resize(share.resources.cpus);
      pinned_[slot.job].insert(open.begin(), open.end());
    }
  }

  std::ptrdiff_t holders(Cpu cpu, bool are_suspended) const {
    return std::ranges::count_if(pinned_, [&](const auto& entry) {
      return entry.second.contains(cpu) && suspended_.contains(entry.first) == are_suspended;
    });
  }

  void check_start(const Slot& slot) {
    pin(slot);
    if (site_.machine.running().at(slot.job).is_background) {
      for (const JobId other : suspended_) {
        for (const NodePlacement& share : slot.placement) {
          EXPECT_EQ(std::ranges::count(pinned_.at(other), share.node, &Cpu::first), 0);
        }
      }
    }
    if (!promised_.contains(slot.job)) return;
    EXPECT_LE(slot.at, promised_.at(slot.job) + kGrace);
    ++promises_kept;
  }

  void check_pass() {
    const auto& running = site_.machine.running();
    std::erase_if(pinned_, [&](const auto& entry) { return !running.contains(entry.first); });
    std::erase_if(suspended_, [&](JobId id) { return !running.contains(id); });
    for (const Slot& slot : site_.last.starts) check_start(slot);
    for (const JobId id : site_.last.suspensions) {
      EXPECT_EQ(site_.accounts.queue_of(running.at(id).account).name, "guest");
      if (running.at(id).is_suspended) {
        EXPECT_GE(site_.now - running.at(id).since, kGrace);
        suspended_.insert(id);
      } else {
        resumptions += suspended_.erase(id);
      }
    }
    // Each promise is measured from the last one, as a grace time can come between two.
    for (const Slot& slot : site_.last.backfill_reservations) {
      if (promised_.contains(slot.job)) {
        EXPECT_LE(slot.at, promised_.at(slot.job) + kGrace);
      }
      promised_[slot.job] = slot.at;
    }
    check_nodes();
  }

  void check_nodes() const {
    std::map<NodeId, resource::Amounts> held;
    for (const auto& [id, job] : site_.machine.running()) {
      for (const NodePlacement& share : job.placement) {
        held[share.node] += share.resources;
        if (job.is_suspended) held[share.node].cpus -= share.resources.cpus;
      }
      for (const Cpu& cpu : pinned_.at(id)) EXPECT_LE(holders(cpu, /*are_suspended=*/false), 1);
    }
    for (const auto& [node, all] : held) EXPECT_TRUE(kLentNode.covers(all));
  }

  std::minstd_rand random_;
  LentNodes site_{kNodes};
  std::map<JobId, std::set<Cpu>> pinned_;
  std::set<JobId> suspended_;
  std::map<JobId, Instant> promised_;
};

TEST(Suspension, NoCpuIsUsedTwiceNoPromiseIsBrokenAndEveryGuestEnds) {
  std::size_t resumptions = 0;
  std::size_t promises_kept = 0;
  for (unsigned seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomGuests world(seed);
    world.run();
    resumptions += world.resumptions;
    promises_kept += world.promises_kept;
  }
  EXPECT_GT(resumptions, 100U);
  EXPECT_GT(promises_kept, 100U);
}

}  // namespace
}  // namespace muster::schedule
