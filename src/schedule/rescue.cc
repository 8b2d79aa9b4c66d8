#include "schedule/rescue.h"

#include <algorithm>

namespace muster::schedule {
namespace {

constexpr std::size_t kMostCandidates = 16;
constexpr std::size_t kMostPromised = 4;

/// For each group, the oldest that no limit holds back, and the oldest that one does.
std::map<std::pair<std::size_t, bool>, std::set<Waiter>> find_candidates(const Scheduler& scheduler,
                                                                         const Standings& standings,
                                                                         Planner& planner,
                                                                         Instant now) {
  const Accounts& accounts = scheduler.accounts;
  std::map<std::pair<std::size_t, bool>, std::set<Waiter>> candidates;
  for (const Queue::Fronts& fronts : scheduler.queue.fronts()) {
    if (fronts.empty() || !accounts.is_due_a_rescue(fronts.front().account, now) ||
        accounts.queue_of(fronts.front().account).is_background) {
      continue;
    }
    for (const Queue::Ticket& front : fronts) {
      if (now - front.waiter.since <= accounts.policy().overdue_after) continue;
      std::set<Waiter>& oldest =
          candidates[{accounts.rescue_team(front.account),
                      standings.excess(front.account, front.least).has_value()}];
      if (oldest.size() == kMostCandidates && *oldest.rbegin() < front.waiter) continue;
      const Demand& demand = front.line->first;
      if (!demand.booking.empty() || standings.never_allows(front.account, front.least) ||
          !planner.could_ever_fit(demand.shape)) {
        continue;
      }
      oldest.insert(front.waiter);
      if (oldest.size() > kMostCandidates) oldest.erase(*oldest.rbegin());
    }
  }
  return candidates;
}

}  // namespace

std::vector<JobId> choose_rescues(const Scheduler& scheduler, const Standings& standings,
                                  Planner& planner, Ranker& ranker, Instant now) {
  std::vector<JobId> rescued;
  if (scheduler.policy().order != Order::kDefault) return rescued;
  for (const auto& [key, oldest] : find_candidates(scheduler, standings, planner, now)) {
    for (const Waiter& waiter : oldest) {
      const bool waits_only_for_jobs =
          planner.waits_only_for_jobs(ranker.turn_of(scheduler.queue.ticket_of(waiter.job)));
      if (waits_only_for_jobs || waiter == *oldest.begin()) rescued.push_back(waiter.job);
      if (waits_only_for_jobs) break;
    }
  }
  for (const JobId job : rescued) ranker.rescue(job);
  return rescued;
}

std::vector<Slot> promise_rescues(const Scheduler& scheduler, Instant now) {
  const Standings standings(scheduler.accounts, scheduler.machine, now);
  Planner planner(scheduler.accounts, scheduler.calendar, scheduler.machine, now);
  Ranker ranker(scheduler.accounts, standings, now);
  std::vector<JobId> rescued = choose_rescues(scheduler, standings, planner, ranker, now);
  std::ranges::sort(rescued, {}, [&](JobId job) { return scheduler.queue.ticket_of(job).waiter; });
  rescued.resize(std::min(rescued.size(), kMostPromised));
  for (const JobId job : rescued) planner.promise(ranker.turn_of(scheduler.queue.ticket_of(job)));
  return planner.promises();
}

}  // namespace muster::schedule
