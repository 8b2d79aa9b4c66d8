#include "schedule/calendar.h"

#include <algorithm>

#include "base/ids.h"

namespace muster::schedule {
namespace {

/// The least time that is worth starting a job for, when its limit must be cut. One that asks for
/// just the length of its booking can never start at the very instant, and so may lose a tenth.
Duration least_limit(const Demand& demand, const Closure& booking) {
  if (!demand.is_elastic) return demand.limit - demand.limit / 10;
  return std::min<Duration>({(booking.until - booking.from) / 10, 5min, demand.limit});
}

bool is_usable(const Closure& closure, const Demand& demand, UserId user) {
  return closure.admits(user) && (demand.booking.empty() || demand.booking == closure.name);
}

}  // namespace

Calendar::Calendar(std::size_t nodes, std::vector<Closure> closures, bool is_open_only_when_booked)
    : nodes_(nodes),
      closures_(std::move(closures)),
      is_open_only_when_booked_(is_open_only_when_booked) {
  std::ranges::stable_sort(closures_, {}, &Closure::from);
}

std::optional<NodeSet> Calendar::open_nodes(UserId user, Instant from, Instant until) const {
  std::optional<NodeSet> open;
  if (is_open_only_when_booked_) {
    // One booking may carry on from another.
    open.emplace(nodes_);
    std::map<NodeId, Instant> booked_until;
    for (const Closure& closure : closures_) {
      if (closure.from >= until) break;
      if (closure.until <= from || !closure.admits(user)) continue;
      for (const NodeId node : closure.nodes) {
        Instant& reach = booked_until.try_emplace(node, from).first->second;
        if (closure.from <= reach) reach = std::max(reach, closure.until);
        (*open)[number(node)] = reach >= until;
      }
    }
  }
  for (const Closure& closure : closures_) {
    if (closure.from >= until) break;
    if (closure.until <= from || closure.admits(user)) continue;
    if (!open) open.emplace(nodes_, true);
    for (const NodeId node : closure.nodes) (*open)[number(node)] = false;
  }
  return open;
}

std::vector<Window> Calendar::windows(const Demand& demand, UserId user, Instant start) const {
  const Instant end = end_of(start, demand.limit);
  std::vector<Window> whole;
  std::vector<Window> cut;
  for (const Closure& closure : closures_) {
    if (closure.from > start) break;
    if (closure.until <= start || !is_usable(closure, demand, user)) continue;
    const auto inside = [&](Instant until) {
      const auto open = open_nodes(user, start, until);
      NodeSet nodes(nodes_);
      for (const NodeId node : closure.nodes) nodes[number(node)] = !open || (*open)[number(node)];
      return Window{until, std::move(nodes)};
    };
    whole.push_back(inside(end));
    if (end > closure.until && closure.until - start >= least_limit(demand, closure))
      cut.push_back(inside(closure.until));
  }
  if (demand.booking.empty() && (!is_open_only_when_booked_ || !whole.empty()))
    whole.push_back({end, open_nodes(user, start, end)});
  whole.insert(whole.end(), cut.begin(), cut.end());
  return whole;
}

std::vector<Instant> Calendar::edges(const Demand& demand, UserId user, Instant after) const {
  std::vector<Instant> edges;
  const auto add = [&](Instant edge) {
    if (edge > after) edges.push_back(edge);
  };
  const auto too_late_for = [](Instant end, Duration length) { return end + (1ms - length); };
  for (const Closure& closure : closures_) {
    add(closure.until);
    if (!closure.admits(user)) {
      add(too_late_for(closure.from, demand.limit));
      continue;
    }
    add(closure.from);
    add(too_late_for(closure.until, demand.limit));
    add(too_late_for(closure.until, least_limit(demand, closure)));
  }
  return edges;
}

Instant Calendar::next_change(Instant after) const {
  Instant change = kNever;
  for (const Closure& closure : closures_) {
    if (closure.until > after)
      change = std::min(change, closure.from > after ? closure.from : closure.until);
  }
  return change;
}

bool Calendar::has_booking(UserId user) const {
  return std::ranges::any_of(closures_, [&](const Closure& one) { return one.admits(user); });
}

}  // namespace muster::schedule
