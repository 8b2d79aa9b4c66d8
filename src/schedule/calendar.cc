#include "schedule/calendar.h"

#include <algorithm>

#include "base/ids.h"

namespace muster::schedule {
namespace {

/// The least time that is worth starting a job for, when its limit must be cut. One that asks for
/// just the length of its booking can never start at the very instant, and so may lose a tenth.
Duration least_limit(const Demand& demand, const Reservation& booking) {
  if (!demand.is_elastic) return demand.limit - demand.limit / 10;
  return std::min<Duration>({(booking.until - booking.from) / 10, 5min, demand.limit});
}

bool is_usable(const Reservation& reservation, const Demand& demand, UserId user) {
  return reservation.admits(user) && (demand.booking.empty() || demand.booking == reservation.name);
}

}  // namespace

Calendar::Calendar(std::size_t nodes, std::vector<Reservation> reservations,
                   bool is_open_only_when_booked)
    : nodes_(nodes),
      reservations_(std::move(reservations)),
      is_open_only_when_booked_(is_open_only_when_booked) {
  std::ranges::stable_sort(reservations_, {}, &Reservation::from);
}

std::optional<NodeSet> Calendar::open_nodes(UserId user, Instant from, Instant until) const {
  std::optional<NodeSet> open;
  if (is_open_only_when_booked_) {
    // One booking may carry on from another.
    open.emplace(nodes_);
    std::map<NodeId, Instant> booked_until;
    for (const Reservation& reservation : reservations_) {
      if (reservation.from >= until) break;
      if (reservation.until <= from || !reservation.admits(user)) continue;
      for (const NodeId node : reservation.nodes) {
        Instant& reach = booked_until.try_emplace(node, from).first->second;
        if (reservation.from <= reach) reach = std::max(reach, reservation.until);
        (*open)[number(node)] = reach >= until;
      }
    }
  }
  for (const Reservation& reservation : reservations_) {
    if (reservation.from >= until) break;
    if (reservation.until <= from || reservation.admits(user)) continue;
    if (!open) open.emplace(nodes_, true);
    for (const NodeId node : reservation.nodes) (*open)[number(node)] = false;
  }
  return open;
}

std::vector<Window> Calendar::windows(const Demand& demand, UserId user, Instant start) const {
  const Instant end = end_of(start, demand.limit);
  std::vector<Window> whole;
  std::vector<Window> cut;
  for (const Reservation& reservation : reservations_) {
    if (reservation.from > start) break;
    if (reservation.until <= start || !is_usable(reservation, demand, user)) continue;
    const auto inside = [&](Instant until) {
      const auto open = open_nodes(user, start, until);
      NodeSet nodes(nodes_);
      for (const NodeId node : reservation.nodes)
        nodes[number(node)] = !open || (*open)[number(node)];
      return Window{until, std::move(nodes)};
    };
    whole.push_back(inside(end));
    if (end > reservation.until && reservation.until - start >= least_limit(demand, reservation))
      cut.push_back(inside(reservation.until));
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
  for (const Reservation& reservation : reservations_) {
    add(reservation.until);
    if (!reservation.admits(user)) {
      add(too_late_for(reservation.from, demand.limit));
      continue;
    }
    add(reservation.from);
    add(too_late_for(reservation.until, demand.limit));
    add(too_late_for(reservation.until, least_limit(demand, reservation)));
  }
  return edges;
}

Instant Calendar::next_change(Instant after) const {
  Instant change = kNever;
  for (const Reservation& reservation : reservations_) {
    if (reservation.until > after)
      change = std::min(change, reservation.from > after ? reservation.from : reservation.until);
  }
  return change;
}

bool Calendar::has_maintenance(NodeId node, Instant from, Instant until) const {
  return std::ranges::any_of(reservations_, [&](const Reservation& one) {
    return one.is_maintenance() && one.from < until && from < one.until &&
           std::ranges::binary_search(one.nodes, node);
  });
}

bool Calendar::has_booking(UserId user) const {
  return std::ranges::any_of(reservations_,
                             [&](const Reservation& one) { return one.admits(user); });
}

}  // namespace muster::schedule
