#include "schedule/queue.h"

namespace muster::schedule {

Queue::Ticket& Queue::add(const Waiter& waiter, const Demand& demand) {
  remove(waiter.job);
  if (number(demand.account) >= fronts_.size()) fronts_.resize(number(demand.account) + 1);
  Fronts& fronts = fronts_[number(demand.account)];
  const auto [entry, is_new] = lines_.try_emplace(demand, Line{.front = fronts.size()});
  if (is_new) {
    fronts.push_back({waiter,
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
  fronts[line.front].waiter = *line.waiters.begin();
  return fronts[line.front];
}

void Queue::remove(JobId job) {
  const auto entry = places_.extract(job);
  if (!entry) return;
  const Place& place = entry.mapped();
  Line& line = place.line->second;
  Fronts& fronts = fronts_[number(place.line->first.account)];
  line.waiters.erase({place.since, job});
  if (!line.waiters.empty()) {
    fronts[line.front].waiter = *line.waiters.begin();
    return;
  }
  fronts[line.front] = fronts.back();
  if (line.front + 1 != fronts.size())
    places_.at(fronts.back().waiter.job).line->second.front = line.front;
  fronts.pop_back();
  lines_.erase(place.line);
}

const Queue::Entry* Queue::line_of(JobId job) const {
  const auto entry = places_.find(job);
  return entry == places_.end() ? nullptr : &*entry->second.line;
}

Queue::Ticket Queue::front_of(const Entry& line, const Waiter& as) const {
  Ticket ticket = fronts_[number(line.first.account)][line.second.front];
  ticket.waiter = as;
  return ticket;
}

Queue::Ticket Queue::ticket_of(JobId job) const {
  const Place& place = places_.at(job);
  return front_of(*place.line, {place.since, job});
}

std::optional<Queue::Ticket> Queue::behind(const Entry& line, const Waiter& waiter) const {
  const auto next = line.second.waiters.upper_bound(waiter);
  return next == line.second.waiters.end() ? std::nullopt : std::optional(front_of(line, *next));
}

}  // namespace muster::schedule
