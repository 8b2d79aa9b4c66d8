#include "schedule/extension.h"

#include <algorithm>

#include "schedule/timetable.h"

namespace muster::schedule {
namespace {

/// The latest end, up to `wanted`, until which the job's nodes stay open to its owner.
Instant open_until(const Scheduler& scheduler, const Machine::RunningJob& job, Instant wanted,
                   Instant now) {
  const Instant from = std::max(job.until, now);
  std::set<Instant, std::greater<>> ends{wanted};
  for (const Reservation& one : scheduler.calendar.reservations())
    ends.insert({std::min(one.from, wanted), std::min(one.until, wanted)});
  for (const Instant end : ends) {
    if (end <= from) break;
    const auto open =
        scheduler.calendar.open_nodes(scheduler.accounts[job.account].user, from, end);
    const auto is_open = [&](const NodePlacement& part) {
      return bool{(*open)[number(part.node)]};
    };
    if (!open || std::ranges::all_of(job.placement, is_open)) return end;
  }
  return job.until;
}

Extension within_calendar(const Scheduler& scheduler, const WantedEnds& wanted, Instant now) {
  Extension extension;
  for (const auto& [id, end] : wanted) {
    const auto bound = [&, end = end](Instant latest, Extension::Bar bar) {
      if (latest < std::min(end, extension.until)) extension = {latest, bar};
    };
    const Machine::RunningJob& job = scheduler.machine.running().at(id);
    const std::string& queue = scheduler.accounts.queue_of(job.account).name;
    bound(end_of(now, allowance_at(scheduler.policy(), queue, now).longest),
          Extension::Bar::kTimeOfDay);
    // A background job is preempted when the calendar needs its nodes.
    if (!job.is_background) bound(open_until(scheduler, job, end, now), Extension::Bar::kCalendar);
  }
  return extension;
}

/// The forecast if the jobs had the ends that they want, up to `latest`.
std::vector<Slot> forecast_with(Scheduler& scheduler, const Upcoming& upcoming,
                                const WantedEnds& wanted, Instant latest, Instant now) {
  WantedEnds present;
  for (const auto& [id, end] : wanted) {
    present[id] = scheduler.machine.running().at(id).until;
    scheduler.machine.set_end(id, std::max(present[id], std::min(end, latest)));
  }
  std::vector<Slot> slots = forecast(scheduler, upcoming, now);
  for (const auto& [id, end] : present) scheduler.machine.set_end(id, end);
  return slots;
}

/// The first of the promised slots that `trial` does not keep. Null if it keeps all.
const Slot* first_delayed(const std::vector<Slot>& promised, const std::vector<Slot>& trial) {
  std::map<JobId, Instant> starts;
  for (const Slot& slot : trial) starts.try_emplace(slot.job, slot.at);
  const auto delayed = std::ranges::find_if(promised, [&](const Slot& slot) {
    return !starts.contains(slot.job) || starts.at(slot.job) > slot.at;
  });
  return delayed == promised.end() ? nullptr : &*delayed;
}

}  // namespace

// A pass makes no backfill reservation once no CPU is free, so the promises come from a forecast.
Extension harmless_extension(Scheduler& scheduler, const Upcoming& upcoming,
                             const WantedEnds& wanted, Instant now) {
  constexpr int kMostTrials = 4;
  Extension extension = within_calendar(scheduler, wanted, now);
  std::vector<Slot> promised = forecast(scheduler, upcoming, now);
  std::erase_if(promised, [&](const Slot& slot) {
    return upcoming.accounts.queue_of(slot.account).is_background;
  });
  if (promised.empty()) return extension;

  Instant soonest = kNever;  // Up to here, no job is extended at all.
  Instant last;
  for (const auto& [id, end] : wanted) {
    soonest = std::min(soonest, scheduler.machine.running().at(id).until);
    last = std::max(last, end);
  }
  for (int trials = 1; extension.until > soonest; ++trials) {
    const Slot* delayed =
        first_delayed(promised, forecast_with(scheduler, upcoming, wanted, extension.until, now));
    if (delayed == nullptr) break;
    // Next comes the latest promised start before this end, and no later than the delayed one's.
    Instant sooner = soonest;
    for (const Slot& slot : promised) {
      if (trials < kMostTrials && slot.at <= delayed->at &&
          slot.at < std::min(extension.until, last))
        sooner = std::max(sooner, slot.at);
    }
    extension = {sooner, Extension::Bar::kWaitingJob, delayed->job};
  }
  return extension;
}

}  // namespace muster::schedule
