#include "schedule/queue.h"

namespace muster::schedule {

Queue::Ticket& Queue::add(const Waiter& waiter, const Demand& demand) {
  remove(waiter.job);
  const auto [entry, is_new] = lines_.try_emplace(demand, Line{.front = fronts_.size()});
  if (is_new) {
    fronts_.push_back({waiter,
                       {},
                       demand.limit,
                       tally_of(demand.shape),
                       demand.account,
                       demand.nice,
                       demand.is_forced,
                       &*entry});
  }
  Line& line = entry->second;
  line.waiters.insert(line.waiters.end(), waiter);
  places_[waiter.job] = {entry, waiter.since};
  fronts_[line.front].waiter = *line.waiters.begin();
  return fronts_[line.front];
}

void Queue::remove(JobId job) {
  const auto entry = places_.extract(job);
  if (!entry) return;
  const Place& place = entry.mapped();
  Line& line = place.line->second;
  line.waiters.erase({place.since, job});
  if (!line.waiters.empty()) {
    fronts_[line.front].waiter = *line.waiters.begin();
    return;
  }
  fronts_[line.front] = fronts_.back();
  if (line.front + 1 != fronts_.size())
    places_.at(fronts_.back().waiter.job).line->second.front = line.front;
  fronts_.pop_back();
  lines_.erase(place.line);
}

const Queue::Entry* Queue::line_of(JobId job) const {
  const auto entry = places_.find(job);
  return entry == places_.end() ? nullptr : &*entry->second.line;
}

Queue::Ticket Queue::ticket_of(JobId job) const {
  const Place& place = places_.at(job);
  Ticket ticket = fronts_[place.line->second.front];
  ticket.waiter = {place.since, job};
  return ticket;
}

std::optional<Queue::Ticket> Queue::behind(const Entry& line, const Waiter& waiter) const {
  const auto next = line.second.waiters.upper_bound(waiter);
  if (next == line.second.waiters.end()) return std::nullopt;
  Ticket ticket = fronts_[line.second.front];
  ticket.waiter = *next;
  return ticket;
}

}  // namespace muster::schedule
