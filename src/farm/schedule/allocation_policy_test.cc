#include "farm/schedule/allocation_policy.h"

#include <gmock/gmock.h>

#include <random>

namespace muster::farm {
namespace {

/// A queue, and the farm's work in slot-seconds, stepped a second at a time.
struct Site {
  struct Job {
    Duration starts;
    Duration ends;
  };

  static constexpr std::uint32_t kSlots = 4;

  std::uint32_t most_at_once = 3;
  std::uint64_t work = 2000;
  std::uint32_t refusals_in_100 = 0;
  std::uint32_t duds_in_100 = 0;
  std::size_t jobs_allowed = 100;
  std::uint32_t seed = 1;

  std::map<AllocationId, Job> jobs;
  std::uint32_t submissions = 0;

  /// Whether the work was done, and every job given up afterwards.
  bool run() {
    AllocationPolicy policy(most_at_once);
    std::minstd_rand random(seed);
    for (Duration now = 0s; now < 24h && !policy.is_hopeless(); now += 1s) {
      const std::set<AllocationId> busy = step(policy, now);
      for (const auto& effect : policy.advance(now, work, busy)) {
        if (const auto* cancel = std::get_if<AllocationPolicy::Cancel>(&effect)) {
          EXPECT_FALSE(busy.contains(cancel->id));
          EXPECT_EQ(jobs.erase(cancel->id), 1U);
          continue;
        }
        const AllocationId id = std::get<AllocationPolicy::Submit>(effect).id;
        EXPECT_GT(work, 0U);
        ++submissions;
        if (jobs.size() >= jobs_allowed || random() % 100 < refusals_in_100) {
          policy.on_refused(id);
          continue;
        }
        const Duration starts = now + 1s + random() % 300 * 1s;
        jobs[id] = {starts, random() % 100 < duds_in_100 ? starts : starts + 60s};
        policy.on_accepted(id);
      }
      EXPECT_LE(jobs.size(), most_at_once);
      if (work == 0 && jobs.empty()) return true;
    }
    return false;
  }

  std::set<AllocationId> step(AllocationPolicy& policy, Duration now) {
    std::set<AllocationId> busy;
    for (const auto& [id, job] : std::map(jobs)) {
      if (now >= job.ends) {
        policy.on_ended(id);
        EXPECT_FALSE(policy.on_ended(id));
        jobs.erase(id);
      } else if (now == job.starts) {
        policy.on_node_joined(id, kSlots);
      } else if (now > job.starts && work != 0) {
        work -= std::min<std::uint64_t>(work, kSlots);
        policy.on_task_ended(id);
        busy.insert(id);
      }
    }
    return busy;
  }
};

TEST(AllocationPolicy, FinishesAcrossAllocationsAndLeavesNoneBehind) {
  for (std::uint32_t seed = 1; seed <= 50; ++seed) {
    Site site{.most_at_once = 1 + seed % 5, .refusals_in_100 = 5, .duds_in_100 = 5, .seed = seed};
    EXPECT_TRUE(site.run()) << seed;
  }
}

TEST(AllocationPolicy, StopsSubmittingWhenAllocationsKeepFailing) {
  for (Site site : {Site{.refusals_in_100 = 100}, Site{.duds_in_100 = 100}}) {
    EXPECT_FALSE(site.run());
    EXPECT_GE(site.submissions, AllocationPolicy::kMaxFailures);
    EXPECT_LT(site.submissions, AllocationPolicy::kMaxFailures + site.most_at_once);
  }
}

TEST(AllocationPolicy, ALimitOnJobsIsNoFailure) {
  EXPECT_TRUE((Site{.most_at_once = 8, .jobs_allowed = 1}.run()));
}

TEST(AllocationPolicy, CancelsWhatIsQueuedAtOnceAndWhatIsIdleSoon) {
  AllocationPolicy policy(2);
  for (const std::uint32_t id : {1U, 2U}) {
    ASSERT_EQ(policy.advance(0s, 4, {}).size(), 1U);
    policy.on_accepted(AllocationId{id});
  }
  policy.on_node_joined(AllocationId{1}, 4);
  const auto cancelled = [&](Duration now, const std::set<AllocationId>& busy) {
    const auto effects = policy.advance(now, 0, busy);
    return effects.empty() ? 0 : number(std::get<AllocationPolicy::Cancel>(effects.front()).id);
  };
  EXPECT_EQ(cancelled(1s, {AllocationId{1}}), 2U);
  EXPECT_EQ(cancelled(2s, {}), 0U);
  EXPECT_EQ(cancelled(1s + AllocationPolicy::kIdleLimit, {}), 1U);
}

}  // namespace
}  // namespace muster::farm
