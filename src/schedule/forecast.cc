#include <algorithm>

#include "schedule/scheduler.h"

namespace muster::schedule {
namespace {

/// Copies the scheduler with only the front of the queue, since the rest would start ahead of that
/// only in gaps. It goes further back to reach `last`, but only so far.
Scheduler front_of(const Scheduler& scheduler, Accounts accounts, Instant now,
                   std::optional<JobId> last) {
  constexpr std::size_t kLeastJobs = 300;
  constexpr std::size_t kMostJobs = 2000;
  Scheduler copy({}, 0);
  copy.accounts = std::move(accounts);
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
    copy.queue.add(key->arrival, key->demand()).capped_until =
        scheduler.queue.queued_job(key->arrival.job).capped_until;
    accounting.add(key->demand().account, totals_of(key->demand()));
    walk.go_on_behind(*key, scheduler.queue);
  }
  return copy;
}

/// Ends the jobs that have reached their limits, and gives the time at which the next one will.
Instant end_jobs(Scheduler& scheduler, Instant now) {
  Instant next = kNever;
  std::vector<JobId> ended;
  for (const auto& [job, running_job] : scheduler.machine.running()) {
    if (running_job.is_suspended && !running_job.is_leaving) continue;
    if (running_job.until > now && !running_job.is_leaving) {
      next = std::min(next, running_job.until);
      continue;
    }
    ended.push_back(job);
    if (running_job.is_background) continue;
    scheduler.accounts.charge(running_job.account, running_job.rate, running_job.since,
                              std::min(now, running_job.until));
  }
  for (const JobId job : ended) scheduler.machine.release(job);
  return next;
}

/// Runs passes on a copy of the scheduler, and moves its clock from each event to the next.
class Forecast {
 public:
  Forecast(const Scheduler& scheduler, Upcoming upcoming, Instant now, std::optional<JobId> last)
      : scheduler_(scheduler),
        trial_(front_of(scheduler, std::move(upcoming.accounts), now, last)),
        upcoming_(std::move(upcoming.jobs)),
        began_(now),
        now_(now),
        last_(last),
        copied_left_(trial_.queue.size()),
        is_cut_(trial_.queue.size() < scheduler.queue.size()) {
    for (const Upcoming::Job& job : upcoming_) arrivals_[job.arrival.job] = job.arrival.since;
  }

  std::vector<Slot> run() && {
    if (!last_ || trial_.queue.line_of(*last_) != nullptr || arrivals_.contains(*last_)) simulate();
    std::ranges::stable_sort(slots_, {}, &Slot::at);
    return std::move(slots_);
  }

 private:
  void simulate() {
    constexpr std::size_t kMostWork = 5'000'000;  // Tens of milliseconds.
    constexpr std::size_t kWorkForAJob = 8;
    Instant horizon = now_ + kHorizon;
    for (std::size_t work = 0; work < kMostWork && now_ <= horizon;) {
      if (trial_.queue.size() == 0) {
        if (next_arrival() == kNever) return;
        move_to(std::max(now_, next_arrival()));
        horizon = now_ + kHorizon;
      }
      admit_arrivals();
      end_jobs(trial_, now_);
      Decisions decisions = run_pass(trial_, now_);
      for (Slot& slot : decisions.starts) {
        if (!record(std::move(slot))) return;
      }
      work += decisions.work + trial_.machine.size() +
              kWorkForAJob * (trial_.machine.running().size() + trial_.queue.lines() + 100);
      if (!decisions.starts.empty() || !decisions.preemptions.empty() ||
          !decisions.suspensions.empty())
        continue;
      move_to(std::min({end_jobs(trial_, now_), decisions.again_at, next_arrival()}));
    }
  }

  /// The clock of a suspended job stands still.
  void move_to(Instant later) {
    for (const JobId id : trial_.machine.suspensions()) {
      const Machine::RunningJob& job = trial_.machine.running().at(id);
      if (job.is_suspended) trial_.machine.set_end(id, end_of(job.until, later - now_));
    }
    now_ = later;
  }

  Instant next_arrival() const {
    return admitted_ < upcoming_.size() ? upcoming_[admitted_].arrival.since : kNever;
  }

  void admit_arrivals() {
    for (; admitted_ < upcoming_.size() && next_arrival() <= now_; ++admitted_) {
      const Upcoming::Job& job = upcoming_[admitted_];
      for (const Demand& demand : job.demands) trial_.queue.add(job.arrival, demand);
    }
  }

  /// Says whether to go on.
  bool record(Slot slot) {
    const auto arrival = arrivals_.find(slot.job);
    const bool was_queued = arrival == arrivals_.end();
    allow_for_boot(slot, was_queued ? began_ : std::max(began_, arrival->second));
    slots_.push_back(std::move(slot));
    if (was_queued) --copied_left_;
    // From here on, the jobs that were not copied would take the nodes that seem free.
    const bool is_blind = is_cut_ && copied_left_ == 0;
    return slots_.back().job != last_ && !is_blind;
  }

  /// A sleeping node is woken once a job in the queue wants it.
  void allow_for_boot(Slot& slot, Instant queued) {
    Instant ready = slot.at;
    for (const NodePlacement& share : slot.placement) {
      const Machine::State state = scheduler_.machine.state(share.node);
      if (state != Machine::State::kAsleep && state != Machine::State::kBooting) continue;
      const Instant booted = queued + scheduler_.policy().boot_time;
      ready = std::max(ready, awake_at_.try_emplace(share.node, booted).first->second);
    }
    if (ready == slot.at) return;
    if (slot.until != kNever) slot.until = end_of(ready, slot.until - slot.at);
    slot.at = ready;
    Machine::RunningJob delayed = trial_.machine.running().at(slot.job);
    delayed.until = slot.until;
    trial_.machine.release(slot.job);
    trial_.machine.occupy(slot.job, std::move(delayed));
  }

  static constexpr Duration kHorizon = 400 * 24h;

  const Scheduler& scheduler_;
  Scheduler trial_;
  std::vector<Upcoming::Job> upcoming_;
  std::size_t admitted_ = 0;  ///< How many of `upcoming_` have joined the queue.
  std::map<JobId, Instant> arrivals_;
  Instant began_;
  Instant now_;
  std::optional<JobId> last_;
  std::size_t copied_left_;  ///< The jobs copied from the queue that have not started.
  bool is_cut_;              ///< Whether some were not copied.
  std::map<NodeId, Instant> awake_at_;
  std::vector<Slot> slots_;
};

}  // namespace

std::vector<Slot> forecast(const Scheduler& scheduler, Upcoming upcoming, Instant now,
                           std::optional<JobId> last) {
  return Forecast(scheduler, std::move(upcoming), now, last).run();
}

}  // namespace muster::schedule
