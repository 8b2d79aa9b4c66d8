#include "controller/state/capacity_log.h"

#include <algorithm>

namespace muster::controller {
namespace {

using resource::Amounts;

model::ResourceTime over(const Amounts& amounts, Duration length) {
  const auto times = [&](std::uint64_t count) {
    return static_cast<double>(count) * in_seconds(length);
  };
  return {times(amounts.cpus), times(amounts.memory_mib), times(amounts.gpus)};
}

Amounts asked_for(const schedule::Queue& queue) {
  Amounts all;
  for (const schedule::Queue::Fronts& fronts : queue.fronts()) {
    for (const schedule::Queue::QueuedJob& front : fronts) {
      if (front.capped_until != kNever)
        all += front.least.resources * front.line->second.arrivals.size();
    }
  }
  return all;
}

schedule::NodeSet under_maintenance(const schedule::Scheduler& scheduler, Instant now) {
  schedule::NodeSet nodes(scheduler.machine.size());
  for (const schedule::Reservation& one : scheduler.calendar.reservations()) {
    if (!one.is_maintenance() || now < one.from || now >= one.until) continue;
    for (const NodeId node : one.nodes) nodes[number(node)] = true;
  }
  return nodes;
}

}  // namespace

model::CapacityRecord CapacityLog::sample(Duration length, Instant now) const {
  using State = schedule::Machine::State;
  const schedule::Machine& machine = nodes_.machine();
  const schedule::NodeSet maintained = under_maintenance(nodes_.scheduler(), now);
  Amounts total;
  Amounts down;
  Amounts planned_down;
  Amounts free;
  for (std::size_t i = 0; i < machine.size(); ++i) {
    const auto node = id_at<NodeId>(i);
    const State state = machine.state(node);
    const bool is_idle = machine.used(node).cpus == 0;
    Amounts left = machine.total(node);
    total += left;
    left -= machine.used(node);
    if (is_idle && (maintained[i] || state == State::kAsleep || state == State::kBooting)) {
      planned_down += left;
    } else if (state == State::kOpen) {
      free += left;
    } else if (is_idle) {
      down += left;
    }
  }
  return {.length = length,
          .total = over(total, length),
          .down = over(down, length),
          .planned_down = over(planned_down, length),
          .wanted = over(least_of(free, asked_for(nodes_.scheduler().queue)), length)};
}

void CapacityLog::on_tick(Duration period, Instant now) {
  if ((unrecorded_ += period) < 1min) return;
  const Instant hour{std::chrono::floor<std::chrono::hours>(now.since_epoch)};
  model::CapacityRecord& record = state_.capacity.edit(hour);
  record.from = hour;
  record.add(sample(std::exchange(unrecorded_, 0ms), now));
}

protocol::CapacityReport CapacityLog::report(const protocol::ReportCapacity& call,
                                             Instant now) const {
  const auto& hours = state_.capacity.all();
  Instant first = now + -unrecorded_;
  if (!hours.empty())
    first = std::min(first, hours.begin()->first + 1h) + -hours.begin()->second.length;
  protocol::CapacityReport report{.recorded = {.from = first}, .present = sample(1s, now).total};
  for (auto at = hours.lower_bound(call.from); at != hours.end() && at->first < call.until; ++at)
    report.recorded.add(at->second);
  return report;
}

}  // namespace muster::controller
