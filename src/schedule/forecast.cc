#include <algorithm>

#include "schedule/scheduler.h"

namespace muster::schedule {
namespace {

/// Copies the scheduler with only the front of the queue, since the rest would start ahead of that
/// only in gaps. Nothing if `last` is too far back.
std::optional<Scheduler> front_of(const Scheduler& scheduler, Instant now,
                                  std::optional<JobId> last) {
  constexpr std::size_t kLeastJobs = 300;
  constexpr std::size_t kMostJobs = 2000;
  Scheduler copy({}, 0);
  copy.accounts = scheduler.accounts;
  copy.calendar = scheduler.calendar;
  copy.machine = scheduler.machine;
  copy.machine.wake_all();

  Accounting accounting(scheduler.accounts, scheduler.machine, now);
  const Ranker ranker(scheduler.accounts, accounting, now);
  QueueWalk walk(ranker, ranker.fronts_of(scheduler.queue));
  const auto lacks_last = [&] { return last && copy.queue.line_of(*last) == nullptr; };
  while (copy.queue.size() < (lacks_last() ? kMostJobs : kLeastJobs)) {
    const auto key = walk.next();
    if (!key) break;
    copy.queue.add_choice(key->arrival, key->demand()).capped_until =
        scheduler.queue.queued_job(key->arrival.job).capped_until;
    accounting.add(key->demand().account, totals_of(key->demand().shape));
    walk.go_on_behind(*key, scheduler.queue);
  }
  return lacks_last() ? std::nullopt : std::optional(std::move(copy));
}

/// Ends the jobs that have reached their limits, and gives the time at which the next one will.
Instant end_jobs(Scheduler& scheduler, Instant now) {
  Instant next = kNever;
  std::vector<JobId> ended;
  for (const auto& [job, running_job] : scheduler.machine.running()) {
    if (running_job.until > now && !running_job.is_leaving) {
      next = std::min(next, running_job.until);
      continue;
    }
    ended.push_back(job);
    if (running_job.is_background) continue;
    scheduler.accounts.charge(
        running_job.account,
        DecayedUsage::of_attempt(totals_of(running_job.placement).resources.cpus, running_job.since,
                                 now, scheduler.policy().half_life));
  }
  for (const JobId job : ended) scheduler.machine.release(job);
  return next;
}

}  // namespace

std::vector<Slot> forecast(const Scheduler& scheduler, Instant now, std::optional<JobId> last) {
  constexpr std::size_t kMostWork = 5'000'000;  // Tens of milliseconds.
  constexpr std::size_t kWorkForAJob = 8;
  auto trial = front_of(scheduler, now, last);
  const Instant booted = now + scheduler.policy().boot_time;
  const Instant horizon = now + 400 * 24h;
  const auto needs_boot = [&](const NodePlacement& share) {
    const Machine::State state = scheduler.machine.state(share.node);
    return state == Machine::State::kAsleep || state == Machine::State::kBooting;
  };

  std::vector<Slot> slots;
  for (std::size_t work = 0; trial && trial->queue.size() != 0 && work < kMostWork;) {
    end_jobs(*trial, now);
    Decisions decisions = run_pass(*trial, now);
    for (Slot& slot : decisions.starts) {
      if (slot.at < booted && std::ranges::any_of(slot.placement, needs_boot)) {
        slot.until = end_of(booted, slot.until - slot.at);
        slot.at = booted;
      }
      slots.push_back(std::move(slot));
      if (slots.back().job == last) return slots;
    }
    work += decisions.work + trial->machine.size() +
            kWorkForAJob * (trial->machine.running().size() + trial->queue.lines() + 100);
    if (!decisions.starts.empty() || !decisions.preemptions.empty()) continue;
    now = std::min(end_jobs(*trial, now), decisions.again_at);
    if (now > horizon) break;
  }
  std::ranges::stable_sort(slots, {}, &Slot::at);
  return slots;
}

}  // namespace muster::schedule
