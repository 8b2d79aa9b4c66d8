#include "schedule/rescue.h"

#include <algorithm>

namespace muster::schedule {
namespace {

constexpr std::size_t kMostCandidates = 16;
constexpr std::size_t kMostReservations = 4;

/// For each group, the oldest that no limit holds back, and the oldest that one does.
std::map<std::pair<std::size_t, bool>, std::set<Arrival>> find_candidates(
    const Scheduler& scheduler, const Accounting& accounting, Planner& planner, Instant now) {
  const Accounts& accounts = scheduler.accounts;
  std::map<std::pair<std::size_t, bool>, std::set<Arrival>> candidates;
  for (const Queue::Fronts& fronts : scheduler.queue.fronts()) {
    if (fronts.empty() || !accounts.is_due_a_rescue(fronts.front().account, now) ||
        accounts.queue_of(fronts.front().account).is_background) {
      continue;
    }
    for (const Queue::QueuedJob& front : fronts) {
      if (now - front.arrival.since <= accounts.policy().overdue_after) continue;
      std::set<Arrival>& oldest =
          candidates[{accounts.rescue_group(front.account),
                      accounting.excess(front.account, front.least).has_value()}];
      if (oldest.size() == kMostCandidates && *oldest.rbegin() < front.arrival) continue;
      const Demand& demand = front.line->first;
      if (!demand.booking.empty() || accounting.never_allows(front.account, front.least) ||
          accounting.overdraft(front.account, front.least, front.limit) ||
          !planner.could_ever_fit(demand.shape)) {
        continue;
      }
      oldest.insert(front.arrival);
      if (oldest.size() > kMostCandidates) oldest.erase(*oldest.rbegin());
    }
  }
  return candidates;
}

}  // namespace

std::vector<JobId> choose_rescues(const Scheduler& scheduler, const Accounting& accounting,
                                  Planner& planner, Ranker& ranker, Instant now) {
  std::vector<JobId> rescued;
  if (scheduler.policy().order != QueueOrder::kDefault) return rescued;
  for (const auto& [key, oldest] : find_candidates(scheduler, accounting, planner, now)) {
    for (const Arrival& arrival : oldest) {
      const bool waits_only_for_jobs =
          planner.waits_only_for_jobs(ranker.key_of(scheduler.queue.queued_job(arrival.job)));
      if (waits_only_for_jobs || arrival == *oldest.begin()) rescued.push_back(arrival.job);
      if (waits_only_for_jobs) break;
    }
  }
  for (const JobId job : rescued) ranker.rescue(job);
  return rescued;
}

std::vector<Slot> reserve_for_rescues(const Scheduler& scheduler, Instant now) {
  const Accounting accounting(scheduler.accounts, scheduler.machine, now);
  Planner planner(scheduler.accounts, scheduler.calendar, scheduler.machine, now);
  Ranker ranker(scheduler.accounts, accounting, now);
  std::vector<JobId> rescued = choose_rescues(scheduler, accounting, planner, ranker, now);
  std::ranges::sort(rescued, {},
                    [&](JobId job) { return scheduler.queue.queued_job(job).arrival; });
  rescued.resize(std::min(rescued.size(), kMostReservations));
  for (const JobId job : rescued) planner.reserve(ranker.key_of(scheduler.queue.queued_job(job)));
  return planner.backfill_reservations();
}

}  // namespace muster::schedule
