#include "schedule/queue.h"

namespace muster::schedule {

Queue::QueuedJob& Queue::add(const Arrival& arrival, const Demand& demand) {
  const Place place{join(arrival, demand), arrival.since};
  if (!places_.emplace(arrival.job, place).second) choices_.emplace(arrival.job, place);
  return fronts_[number(demand.account)][place.line->second.front];
}

Queue::Lines::iterator Queue::join(const Arrival& arrival, const Demand& demand) {
  if (number(demand.account) >= fronts_.size()) fronts_.resize(number(demand.account) + 1);
  Fronts& fronts = fronts_[number(demand.account)];
  const auto [entry, is_new] = lines_.try_emplace(demand, Line{.front = fronts.size()});
  if (is_new) {
    fronts.push_back({arrival,
                      {},
                      demand.limit,
                      totals_of(demand),
                      demand.account,
                      demand.nice,
                      demand.is_forced,
                      &*entry});
  }
  Line& line = entry->second;
  line.arrivals.insert(line.arrivals.end(), arrival);
  fronts[line.front].arrival = *line.arrivals.begin();
  return entry;
}

void Queue::remove(JobId job) {
  const auto entry = places_.extract(job);
  if (!entry) return;
  leave(job, entry.mapped());
  while (const auto choice = choices_.extract(job)) leave(job, choice.mapped());
}

void Queue::leave(JobId job, const Place& place) {
  Line& line = place.line->second;
  Fronts& fronts = fronts_[number(place.line->first.account)];
  line.arrivals.erase({place.since, job});
  if (!line.arrivals.empty()) {
    fronts[line.front].arrival = *line.arrivals.begin();
    return;
  }
  fronts[line.front] = fronts.back();
  fronts.back().line->second.front = line.front;
  fronts.pop_back();
  lines_.erase(place.line);
}

const Queue::Entry* Queue::line_of(JobId job) const {
  const auto entry = places_.find(job);
  return entry == places_.end() ? nullptr : &*entry->second.line;
}

Queue::QueuedJob Queue::front_of(const Entry& line, const Arrival& as) const {
  QueuedJob queued = fronts_[number(line.first.account)][line.second.front];
  queued.arrival = as;
  return queued;
}

Queue::QueuedJob Queue::queued_job(JobId job) const {
  const Place& place = places_.at(job);
  return front_of(*place.line, {place.since, job});
}

std::optional<Queue::QueuedJob> Queue::behind(const Entry& line, const Arrival& arrival) const {
  const auto next = line.second.arrivals.upper_bound(arrival);
  return next == line.second.arrivals.end() ? std::nullopt : std::optional(front_of(line, *next));
}

}  // namespace muster::schedule
