#include "schedule/queue.h"

namespace muster::schedule {

Queue::Line& Queue::add(const Waiter& waiter, const Demand& demand) {
  remove(waiter.job);
  const auto entry = lines_.try_emplace(demand).first;
  Line& line = entry->second;
  line.waiters.insert(line.waiters.end(), waiter);
  places_[waiter.job] = {entry, waiter.since};
  return line;
}

void Queue::remove(JobId job) {
  const auto entry = places_.extract(job);
  if (!entry) return;
  const Place& place = entry.mapped();
  place.line->second.waiters.erase({place.since, job});
  if (place.line->second.waiters.empty()) lines_.erase(place.line);
}

const Queue::Entry* Queue::line_of(JobId job) const {
  const auto entry = places_.find(job);
  return entry == places_.end() ? nullptr : &*entry->second.line;
}

}  // namespace muster::schedule
