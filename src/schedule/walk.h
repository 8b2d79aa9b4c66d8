#pragma once

#include <set>

#include "schedule/accounting.h"

namespace muster::schedule {

/// Why a job stands where it does. Two jobs are compared by each of these in turn, and the first
/// that differs decides: the tier, the level, the two factors, and the age.
struct Priority {
  /// A tier with a higher value goes first.
  enum class Tier : std::uint8_t {
    kBackground = 0,
    kOrdinary = 1,
    kRescued = 2,
    kUrgent = 3,
    kForced = 4
  };

  Tier tier = Tier::kOrdinary;
  std::int32_t queue = 0;
  std::int32_t time_of_day = 0;
  std::uint32_t nice = 0;
  std::optional<double> group_factor;  ///< These two need fair share.
  std::optional<double> user_factor;
  Duration waited{};        ///< Not counting any time for which a limit held it.
  double age = 0;           ///< Wait over time limit, times the square root of its CPUs.
  bool is_overdue = false;  ///< Such jobs have the highest age, and go by arrival.
  std::int32_t qos = 0;

  std::int64_t level() const { return std::int64_t{queue} + qos + time_of_day - nice; }
  MUSTER_FIELDS({1, tier}, {2, queue}, {3, time_of_day}, {4, nice}, {5, group_factor},
                {6, user_factor}, {7, waited}, {8, age}, {9, is_overdue}, {10, qos})
};

MUSTER_LABELS(Priority::Tier, {kBackground, "background"}, {kOrdinary, "ordinary"},
              {kRescued, "rescued"}, {kUrgent, "urgent"}, {kForced, "forced"})

/// What jobs are sorted by, at one moment.
struct SortKey {
  Priority::Tier tier{};
  AccountId account{};
  std::int64_t level = 0;
  Accounting::Loads loads;  ///< Empty without fair share.
  double age_priority = 0;
  Arrival arrival;
  const Queue::Entry* line = nullptr;
  std::uint64_t cpus = 0;
  Duration limit{};

  const Demand& demand() const { return line->first; }
};

bool goes_after(const SortKey& a, const SortKey& b);

/// Works out jobs' priorities and sort keys.
class Ranker {
 public:
  Ranker(const Accounts& accounts, const Accounting& accounting, Instant now);

  /// Puts a job before all but the urgent ones.
  void rescue(JobId job) { rescued_.insert(job); }

  /// From here on the shortest job goes first among equals, if the policy says so.
  void rank_for_backfill(std::span<SortKey> given);

  /// Gives the job's priority, without the two fair share factors.
  Priority priority_of(const Queue::QueuedJob& queued) const;
  SortKey key_of(const Queue::QueuedJob& queued) const;
  std::vector<SortKey> fronts_of(const Queue& queue) const;

  const Accounts& accounts() const { return accounts_; }

 private:
  const Accounts& accounts_;
  const Accounting& accounting_;
  Instant now_;
  std::vector<std::int32_t> time_of_day_;  ///< For each queue.
  std::set<JobId> rescued_;
  bool is_for_backfill_ = false;
};

/// Visits jobs in order. The job in hand may be removed from the queue, and added to the
/// accounting, on the way; what that does to its group's and its user's places shows in the next
/// step.
class QueueWalk {
 public:
  /// `fronts` are as `Ranker::fronts_of` or `rest` gives them: in order of member.
  QueueWalk(const Ranker& ranker, std::vector<SortKey> fronts);

  /// Gives the first job not yet visited, and leaves out the rest of its line from then on...
  std::optional<SortKey> next();

  /// ...unless this is called, before the job is removed.
  void go_on_behind(const SortKey& key, const Queue& queue);

  /// The fronts that have not been visited and ask for no more than this.
  std::vector<SortKey> rest(std::uint64_t most_cpus) &&;

 private:
  /// A member with a heap of jobs, or a group with a heap of subgroups and members. A start moves
  /// all of one user's jobs together, and all of each group's above them.
  struct Branch {
    std::span<SortKey> keys;
    std::vector<Branch*> children;
    const SortKey* top = nullptr;  ///< The first of all its jobs, as of when it joined its parent.
  };

  static bool is_later(const Branch* a, const Branch* b) { return goes_after(*a->top, *b->top); }

  /// Does nothing if the child has no job left.
  static void join(Branch& parent, Branch& child);
  void put_back();

  const Ranker& ranker_;
  std::vector<SortKey> keys_;  ///< Each member's, side by side.
  std::vector<Branch> members_;
  std::vector<Branch> groups_;  ///< The last stands for the whole cluster.
  std::vector<Branch*> path_;   ///< Down to the job in hand. Each is out of its parent's heap.
};

}  // namespace muster::schedule
