#include "schedule/planner.h"

#include <algorithm>

#include "base/ids.h"
#include "schedule/timetable.h"

namespace muster::schedule {
namespace {

/// Whether a job that runs for this time would be there when `slot` begins.
bool runs_into(const Slot& slot, Instant from, Instant until) {
  return slot.at >= from && (until > slot.at || until == kNever);
}

void take_from(std::vector<Room>& rooms, const Placement& placement) {
  for (const Share& share : placement) rooms[number(share.node)].free -= share.resources;
}

void give_back_to(std::vector<Room>& rooms, const Placement& placement) {
  for (const Share& share : placement) rooms[number(share.node)].free += share.resources;
}

}  // namespace

/// What the present jobs hold at any later moment. It is cheap to ask about nearby moments.
class Planner::Future {
 public:
  Future(const Machine& machine, std::span<const Slot> earmarks, Instant now)
      : machine_(machine), held_(machine.size()) {
    ends_.reserve(machine.running().size() + earmarks.size());
    for (const Machine::Summary& job : machine.summaries()) {
      if (!job.is_background) ends_.push_back({std::max(job.until, now), job.job});
    }
    for (std::size_t i = 0; i < held_.size(); ++i) {
      held_[i] = machine.used(id_at<NodeId>(i));
      held_[i] -= machine.used_by_background(id_at<NodeId>(i));
    }
    for (const Slot& slot : earmarks) {
      ends_.push_back({slot.until, slot.job, &slot.placement});
      for (const Share& share : slot.placement) held_[number(share.node)] += share.resources;
    }
    std::ranges::sort(ends_, {}, &End::at);
  }

  const std::vector<Resources>& held_at(Instant moment) {
    for (; passed_ < ends_.size() && ends_[passed_].at <= moment; ++passed_) {
      for (const Share& share : placement_of(ends_[passed_]))
        held_[number(share.node)] -= share.resources;
    }
    for (; passed_ > 0 && ends_[passed_ - 1].at > moment; --passed_) {
      for (const Share& share : placement_of(ends_[passed_ - 1]))
        held_[number(share.node)] += share.resources;
    }
    return held_;
  }

  /// `first`, and each later moment up to `last` at which a job ends.
  std::vector<Instant> moments(Instant first, Instant last) const {
    std::vector<Instant> moments{first};
    auto end = std::ranges::upper_bound(ends_, first, {}, &End::at);
    for (; end != ends_.end() && end->at <= last; ++end) {
      if (end->at != moments.back()) moments.push_back(end->at);
    }
    return moments;
  }

 private:
  struct End {
    Instant at;
    JobId job{};
    const Placement* placement = nullptr;  ///< Looked up when it is first needed.
  };

  const Placement& placement_of(End& end) const {
    if (end.placement == nullptr) end.placement = &machine_.running().at(end.job).placement;
    return *end.placement;
  }

  const Machine& machine_;
  std::vector<End> ends_;
  std::size_t passed_ = 0;
  std::vector<Resources> held_;
};

Planner::Planner(const Accounts& accounts, const Calendar& calendar, const Machine& machine,
                 Instant now)
    : accounts_(accounts), calendar_(calendar), machine_(machine), now_(now) {
  for (const QueuePolicy& queue : accounts.policy().queues)
    longest_now_.push_back(allowance_at(accounts.policy(), queue.name, now).longest);
}

bool Planner::is_in_season(const Demand& demand) const {
  return demand.is_forced || demand.limit <= longest_now_[accounts_[demand.account].queue];
}

const std::vector<Room>& Planner::empty_rooms() {
  if (empty_rooms_.empty()) empty_rooms_ = machine_.empty_rooms();
  return empty_rooms_;
}

std::size_t Planner::fewest_switches(const Shape& shape) {
  const auto [entry, is_new] = fewest_switches_.try_emplace(shape);
  if (!is_new) return entry->second;
  work_ += machine_.size();
  return entry->second = count_switches(place(shape, empty_rooms()).value_or(Placement{}));
}

bool Planner::could_ever_fit(const Shape& shape) { return fewest_switches(shape) != 0; }

bool Planner::waits_only_for_jobs(const Turn& turn) {
  const Demand& demand = turn.demand();
  return is_in_season(demand) && could_ever_fit(demand.shape) && fits_alone(turn, now_);
}

bool Planner::fits_in(const Turn& turn, const Closure& booking) {
  return fits_alone(turn, booking.from);
}

bool Planner::fits_alone(const Turn& turn, Instant start) {
  const auto windows =
      calendar_.windows(turn.demand(), accounts_[turn.demand().account].user, start);
  return std::ranges::any_of(windows, [&](const Window& window) {
    return !window.nodes || fit(turn, kNever, window, empty_rooms(), /*heeds_promises=*/false);
  });
}

std::vector<Window> Planner::windows_now(const Demand& demand) const {
  return calendar_.windows(demand, accounts_[demand.account].user, now_);
}

bool Planner::is_compact_enough(const Turn& turn, Instant start, const Placement& placement) {
  const Demand& demand = turn.demand();
  if (start >= turn.waiter.since + demand.switch_wait || placement.size() == 1) return true;
  return count_switches(placement) <=
         std::max<std::size_t>(demand.most_switches, fewest_switches(demand.shape));
}

std::optional<Placement> Planner::fit(const Turn& turn, Instant start, const Window& window,
                                      std::span<const Room> rooms, bool heeds_promises) {
  const Shape& shape = turn.demand().shape;
  std::vector<const Promise*> crossed;
  for (const Promise& promise : promises_) {
    if (!heeds_promises || !runs_into(promise.slot, start, window.until)) continue;
    if (promise.spare_cpus < shape.cpus()) return std::nullopt;
    crossed.push_back(&promise);
  }
  work_ += rooms.size();
  const auto what_is_left = [&](NodeId node, Resources free) {
    if (window.nodes && !(*window.nodes)[number(node)]) return Resources{};
    for (const Promise* promise : crossed) free = least_of(free, promise->spare[number(node)].free);
    return free;
  };
  // The first choice is seldom in anyone's way, and narrowing every room costs as much again.
  auto placement = place(shape, rooms);
  if (placement && !std::ranges::all_of(*placement, [&](const Share& share) {
        return what_is_left(share.node, share.resources) == share.resources;
      })) {
    std::vector<Room> narrowed;
    for (Room room : rooms) {
      room.free = what_is_left(room.node, room.free);
      if (room.free.cpus != 0) narrowed.push_back(room);
    }
    placement = place(shape, narrowed);
  }
  if (placement && !is_compact_enough(turn, start, *placement)) placement.reset();
  return placement;
}

/// The promised job may do as well on other nodes.
std::optional<Placement> Planner::fit_by_moving(Promise& promise, const Turn& turn,
                                                const Window& window, std::span<const Room> rooms) {
  if (!runs_into(promise.slot, now_, window.until) ||
      promise.spare_cpus < turn.demand().shape.cpus()) {
    return std::nullopt;
  }
  auto placement = fit(turn, now_, window, rooms, /*heeds_promises=*/false);
  if (!placement) return std::nullopt;
  std::vector<Room> then = promise.spare;
  give_back_to(then, promise.slot.placement);
  take_from(then, *placement);
  auto moved = fit(promise.turn, promise.slot.at, promise.window, then, /*heeds_promises=*/false);
  if (!moved) return std::nullopt;
  give_back_to(promise.spare, promise.slot.placement);
  promise.spare_cpus += tally_of(promise.slot.placement).cpus - tally_of(*moved).cpus;
  promise.slot.placement = std::move(*moved);
  take_from(promise.spare, promise.slot.placement);
  return placement;
}

std::optional<Slot> Planner::fit_now(const Turn& turn, const Window& window,
                                     std::span<const Room> rooms) {
  const bool gives_way = accounts_.queue_of(turn.demand().account).is_background;
  auto placement = fit(turn, now_, window, rooms, /*heeds_promises=*/!gives_way);
  if (!placement && !gives_way && promises_.size() == 1)
    placement = fit_by_moving(promises_.front(), turn, window, rooms);
  if (!placement) return std::nullopt;
  return Slot{turn.waiter.job, now_, window.until, std::move(*placement)};
}

void Planner::take(const Slot& slot, bool is_earmark) {
  for (Promise& promise : promises_) {
    if (!runs_into(promise.slot, slot.at, slot.until)) continue;
    take_from(promise.spare, slot.placement);
    promise.spare_cpus -= std::min(promise.spare_cpus, tally_of(slot.placement).cpus);
  }
  if (is_earmark) earmarks_.push_back(slot);
}

std::vector<Room> Planner::rooms_at(Future& future, Instant moment, const Shape* only_for) {
  const std::vector<Resources>& held = future.held_at(moment);
  const std::vector<Room>& all = empty_rooms();
  std::vector<Room> rooms;
  if (only_for == nullptr) rooms.reserve(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (only_for != nullptr && held[i].cpus != 0 &&
        (only_for->exclusive || held[i].cpus + only_for->cpus_per_task > all[i].total.cpus)) {
      continue;
    }
    rooms.emplace_back(all[i]).free -= held[i];
  }
  for (const Promise& promise : promises_) {
    if (moment < promise.slot.at || moment >= promise.slot.until) continue;
    for (const Share& share : promise.slot.placement) {
      const auto room = std::ranges::lower_bound(rooms, share.node, {}, &Room::node);
      if (room != rooms.end() && room->node == share.node) room->free -= share.resources;
    }
  }
  return rooms;
}

std::optional<Planner::Promise> Planner::fit_at(const Turn& turn, Future& future, Instant start) {
  std::vector<Window> windows =
      calendar_.windows(turn.demand(), accounts_[turn.demand().account].user, start);
  if (windows.empty()) return std::nullopt;
  const std::vector<Room> rooms = rooms_at(future, start, &turn.demand().shape);
  for (Window& window : windows) {
    auto placement = fit(turn, start, window, rooms);
    if (!placement) continue;
    return Promise{
        {turn.waiter.job, start, window.until, std::move(*placement)}, turn, std::move(window)};
  }
  return std::nullopt;
}

/// Between two edges room only grows, so each such stretch can be searched by halves.
std::optional<Planner::Promise> Planner::first_fit(const Turn& turn, Future& future, Instant from) {
  const Demand& demand = turn.demand();
  std::vector<Instant> edges = calendar_.edges(demand, accounts_[demand.account].user, from);
  edges.push_back(turn.waiter.since + demand.switch_wait);
  for (const Promise& promise : promises_) {
    if (promise.slot.at == kNever) continue;
    edges.push_back(promise.slot.at + (1ms - demand.limit));
    edges.push_back(promise.slot.until);
  }
  edges.push_back(kNever + 1ms);
  std::ranges::sort(edges);

  for (const Instant edge : edges) {
    if (edge <= from) continue;
    const std::vector<Instant> moments = future.moments(from, edge + -1ms);
    from = edge;
    // The answer is mostly among the first moments, which are the cheapest to reach.
    std::size_t low = 0;
    std::size_t high = std::min<std::size_t>(1, moments.size() - 1);
    auto found = fit_at(turn, future, moments[high]);
    while (!found && high + 1 < moments.size()) {
      low = high + 1;
      high = std::min(4 * low, moments.size()) - 1;
      found = fit_at(turn, future, moments[high]);
    }
    while (found && low < high) {
      const std::size_t middle = low + (high - low) / 2;
      auto sooner = fit_at(turn, future, moments[middle]);
      sooner ? high = middle : low = middle + 1;
      if (sooner) found = std::move(sooner);
    }
    if (found) return found;
  }
  return std::nullopt;
}

std::optional<Slot> Planner::promise(const Turn& turn) {
  constexpr int kMostSeasons = 32;
  const Demand& demand = turn.demand();
  const auto in_season = [&](Instant from) {
    if (from == kNever || demand.is_forced) return std::optional(from);
    return next_start(accounts_.policy(), accounts_.queue_of(demand.account).name, demand.limit,
                      from);
  };
  Future future(machine_, earmarks_, now_);
  work_ += machine_.running().size();
  std::optional<Instant> from = in_season(now_);
  for (int i = 0; from && i < kMostSeasons; ++i) {
    auto found = first_fit(turn, future, *from);
    if (!found) break;
    from = in_season(found->slot.at);
    if (from != found->slot.at) continue;

    found->spare = rooms_at(future, found->slot.at, nullptr);
    take(found->slot, /*is_earmark=*/false);
    take_from(found->spare, found->slot.placement);
    for (const Room& room : found->spare) found->spare_cpus += room.free.cpus;
    return promises_.emplace_back(std::move(*found)).slot;
  }
  return std::nullopt;
}

std::vector<Slot> Planner::promises() const {
  std::vector<Slot> slots;
  slots.reserve(promises_.size());
  for (const Promise& promise : promises_) slots.push_back(promise.slot);
  return slots;
}

}  // namespace muster::schedule
