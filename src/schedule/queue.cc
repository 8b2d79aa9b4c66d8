#include "schedule/queue.h"

#include <algorithm>

namespace muster::schedule {
namespace {

bool goes_after(const Walk::Stop& a, const Walk::Stop& b) {
  return std::pair(b.line->first.priority, a.job) > std::pair(a.line->first.priority, b.job);
}

}  // namespace

void Queue::add(JobId job, const Demand& demand) {
  remove(job);
  const auto line = lines_.try_emplace(demand).first;
  line->second.insert(line->second.end(), job);
  line_of_[job] = line;
}

void Queue::remove(JobId job) {
  const auto entry = line_of_.extract(job);
  if (!entry) return;
  entry.mapped()->second.erase(job);
  if (entry.mapped()->second.empty()) lines_.erase(entry.mapped());
}

const Demand* Queue::demand_of(JobId job) const {
  const auto entry = line_of_.find(job);
  return entry == line_of_.end() ? nullptr : &entry->second->first;
}

std::size_t Queue::count_ahead(JobId job) const {
  const std::int64_t priority = demand_of(job)->priority;
  std::size_t count = 0;
  for (const auto& [demand, jobs] : lines_) {
    if (demand.priority > priority) count += jobs.size();
    if (demand.priority == priority) {
      count += static_cast<std::size_t>(std::distance(jobs.begin(), jobs.lower_bound(job)));
    }
  }
  return count;
}

Walk::Walk(const Queue& queue) {
  fronts_.reserve(queue.lines().size());
  for (const auto& line : queue.lines()) fronts_.push_back({*line.second.begin(), &line});
  std::ranges::make_heap(fronts_, goes_after);
}

std::optional<Walk::Stop> Walk::next() {
  if (fronts_.empty()) return std::nullopt;
  std::ranges::pop_heap(fronts_, goes_after);
  const Stop stop = fronts_.back();
  fronts_.pop_back();
  return stop;
}

void Walk::go_on_behind(const Stop& stop) {
  const auto behind = stop.line->second.upper_bound(stop.job);
  if (behind == stop.line->second.end()) return;
  fronts_.push_back({*behind, stop.line});
  std::ranges::push_heap(fronts_, goes_after);
}

}  // namespace muster::schedule
