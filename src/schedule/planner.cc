#include "schedule/planner.h"

#include <algorithm>

#include "base/ids.h"
#include "resource/gpus.h"
#include "schedule/timetable.h"

namespace muster::schedule {
namespace {

/// Whether a job that runs for this time would be there when `slot` begins.
bool runs_into(const Slot& slot, Instant from, Instant until) {
  return slot.at >= from && (until > slot.at || until == kNever);
}

void take_from(std::vector<Capacity>& capacities, const Placement& placement) {
  for (const NodePlacement& share : placement)
    capacities[number(share.node)].free -= share.resources;
}

void give_back_to(std::vector<Capacity>& capacities, const Placement& placement) {
  for (const NodePlacement& share : placement)
    capacities[number(share.node)].free += share.resources;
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
      for (const NodePlacement& share : slot.placement)
        held_[number(share.node)] += share.resources;
    }
    std::ranges::sort(ends_, {}, &End::at);
  }

  const std::vector<resource::Amounts>& held_at(Instant moment) {
    for (; passed_ < ends_.size() && ends_[passed_].at <= moment; ++passed_) {
      for (const NodePlacement& share : placement_of(ends_[passed_]))
        held_[number(share.node)] -= share.resources;
    }
    for (; passed_ > 0 && ends_[passed_ - 1].at > moment; --passed_) {
      for (const NodePlacement& share : placement_of(ends_[passed_ - 1]))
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
  std::vector<resource::Amounts> held_;
};

Planner::Planner(const Accounts& accounts, const Calendar& calendar, const Machine& machine,
                 Instant now)
    : accounts_(accounts), calendar_(calendar), machine_(machine), now_(now) {
  for (const QueuePolicy& queue : accounts.policy().queues)
    longest_now_.push_back(allowance_at(accounts.policy(), queue.name, now).longest);
}

bool Planner::fits_time_of_day(const Demand& demand) const {
  return demand.is_forced || demand.limit <= longest_now_[accounts_[demand.account].queue];
}

const std::vector<Capacity>& Planner::empty_capacities() {
  if (empty_capacities_.empty()) empty_capacities_ = machine_.empty_capacities();
  return empty_capacities_;
}

std::size_t Planner::fewest_switches(const Shape& shape) {
  const auto [entry, is_new] = fewest_switches_.try_emplace(shape);
  if (!is_new) return entry->second;
  work_ += machine_.size();
  return entry->second = count_switches(place(shape, empty_capacities()).value_or(Placement{}));
}

bool Planner::could_ever_fit(const Shape& shape) { return fewest_switches(shape) != 0; }

bool Planner::waits_only_for_jobs(const SortKey& key) {
  const Demand& demand = key.demand();
  return fits_time_of_day(demand) && could_ever_fit(demand.shape) && fits_alone(key, now_);
}

bool Planner::fits_in(const SortKey& key, const Reservation& booking) {
  return fits_alone(key, booking.from);
}

bool Planner::fits_alone(const SortKey& key, Instant start) {
  const auto windows = calendar_.windows(key.demand(), accounts_[key.demand().account].user, start);
  return std::ranges::any_of(windows, [&](const Window& window) {
    return !window.nodes ||
           fit(key, kNever, window, empty_capacities(), /*heeds_reservations=*/false);
  });
}

std::vector<Window> Planner::windows_now(const Demand& demand) const {
  return calendar_.windows(demand, accounts_[demand.account].user, now_);
}

bool Planner::is_compact_enough(const SortKey& key, Instant start, const Placement& placement) {
  const Demand& demand = key.demand();
  if (start >= key.arrival.since + demand.switch_wait || placement.size() == 1) return true;
  return count_switches(placement) <=
         std::max<std::size_t>(demand.most_switches, fewest_switches(demand.shape));
}

std::optional<Placement> Planner::fit(const SortKey& key, Instant start, const Window& window,
                                      std::span<const Capacity> capacities,
                                      bool heeds_reservations) {
  const Shape& shape = key.demand().shape;
  std::vector<const BackfillReservation*> crossed;
  for (const BackfillReservation& backfill : backfill_reservations_) {
    if (!heeds_reservations || !runs_into(backfill.slot, start, window.until)) continue;
    if (backfill.spare_cpus < shape.cpus()) return std::nullopt;
    crossed.push_back(&backfill);
  }
  work_ += capacities.size();
  const auto what_is_left = [&](NodeId node, resource::Amounts free) {
    if (window.nodes && !(*window.nodes)[number(node)]) return resource::Amounts{};
    for (const BackfillReservation* backfill : crossed)
      free = least_of(free, backfill->spare[number(node)].free);
    return free;
  };
  // The first choice seldom delays a reservation, and narrowing every node would double the cost.
  auto placement = place(shape, capacities);
  if (placement && !std::ranges::all_of(*placement, [&](const NodePlacement& share) {
        return what_is_left(share.node, share.resources) == share.resources;
      })) {
    std::vector<Capacity> narrowed;
    for (Capacity capacity : capacities) {
      capacity.free = what_is_left(capacity.node, capacity.free);
      resource::drop_gpus_of_no_type(capacity.free, capacity.total);
      if (capacity.free.cpus != 0) narrowed.push_back(capacity);
    }
    placement = place(shape, narrowed);
  }
  if (placement && !is_compact_enough(key, start, *placement)) placement.reset();
  return placement;
}

/// Tries to fit the job by moving the backfill reservation to other nodes, at the same time.
std::optional<Placement> Planner::fit_by_moving(BackfillReservation& backfill, const SortKey& key,
                                                const Window& window,
                                                std::span<const Capacity> capacities) {
  if (!runs_into(backfill.slot, now_, window.until) ||
      backfill.spare_cpus < key.demand().shape.cpus()) {
    return std::nullopt;
  }
  auto placement = fit(key, now_, window, capacities, /*heeds_reservations=*/false);
  if (!placement) return std::nullopt;
  std::vector<Capacity> then = backfill.spare;
  give_back_to(then, backfill.slot.placement);
  take_from(then, *placement);
  auto moved =
      fit(backfill.key, backfill.slot.at, backfill.window, then, /*heeds_reservations=*/false);
  if (!moved) return std::nullopt;
  give_back_to(backfill.spare, backfill.slot.placement);
  backfill.spare_cpus +=
      totals_of(backfill.slot.placement).resources.cpus - totals_of(*moved).resources.cpus;
  backfill.slot.placement = std::move(*moved);
  take_from(backfill.spare, backfill.slot.placement);
  return placement;
}

std::optional<Slot> Planner::fit_now(const SortKey& key, const Window& window,
                                     std::span<const Capacity> capacities) {
  const bool is_preemptible = accounts_.queue_of(key.demand().account).is_background;
  auto placement = fit(key, now_, window, capacities, /*heeds_reservations=*/!is_preemptible);
  if (!placement && !is_preemptible && backfill_reservations_.size() == 1)
    placement = fit_by_moving(backfill_reservations_.front(), key, window, capacities);
  if (!placement) return std::nullopt;
  return Slot{key.arrival.job, now_, window.until, std::move(*placement), key.demand().account};
}

void Planner::take(const Slot& slot, bool is_earmark) {
  for (BackfillReservation& backfill : backfill_reservations_) {
    if (!runs_into(backfill.slot, slot.at, slot.until)) continue;
    take_from(backfill.spare, slot.placement);
    backfill.spare_cpus -= std::min(backfill.spare_cpus, totals_of(slot.placement).resources.cpus);
  }
  if (is_earmark) earmarks_.push_back(slot);
}

std::vector<Capacity> Planner::capacities_at(Future& future, Instant moment,
                                             const Shape* only_for) {
  const std::vector<resource::Amounts>& held = future.held_at(moment);
  const std::vector<Capacity>& all = empty_capacities();
  std::vector<Capacity> capacities;
  if (only_for == nullptr) capacities.reserve(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (only_for != nullptr && only_for->others.empty() && held[i].cpus != 0 &&
        (only_for->exclusive || held[i].cpus + only_for->cpus_per_task > all[i].total.cpus)) {
      continue;
    }
    capacities.emplace_back(all[i]).free -= held[i];
  }
  for (const BackfillReservation& backfill : backfill_reservations_) {
    if (moment < backfill.slot.at || moment >= backfill.slot.until) continue;
    for (const NodePlacement& share : backfill.slot.placement) {
      const auto capacity = std::ranges::lower_bound(capacities, share.node, {}, &Capacity::node);
      if (capacity != capacities.end() && capacity->node == share.node)
        capacity->free -= share.resources;
    }
  }
  return capacities;
}

std::optional<Planner::BackfillReservation> Planner::fit_at(const SortKey& key, Future& future,
                                                            Instant start) {
  std::vector<Window> windows =
      calendar_.windows(key.demand(), accounts_[key.demand().account].user, start);
  if (windows.empty()) return std::nullopt;
  const std::vector<Capacity> capacities = capacities_at(future, start, &key.demand().shape);
  for (Window& window : windows) {
    auto placement = fit(key, start, window, capacities);
    if (!placement) continue;
    return BackfillReservation{
        {key.arrival.job, start, window.until, std::move(*placement), key.demand().account},
        key,
        std::move(window)};
  }
  return std::nullopt;
}

/// Between two calendar edges free capacity only grows, so each stretch can be searched by
/// bisection.
std::optional<Planner::BackfillReservation> Planner::first_fit(const SortKey& key, Future& future,
                                                               Instant from) {
  const Demand& demand = key.demand();
  std::vector<Instant> edges = calendar_.edges(demand, accounts_[demand.account].user, from);
  edges.push_back(key.arrival.since + demand.switch_wait);
  for (const BackfillReservation& backfill : backfill_reservations_) {
    if (backfill.slot.at == kNever) continue;
    edges.push_back(backfill.slot.at + (1ms - demand.limit));
    edges.push_back(backfill.slot.until);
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
    auto found = fit_at(key, future, moments[high]);
    while (!found && high + 1 < moments.size()) {
      low = high + 1;
      high = std::min(4 * low, moments.size()) - 1;
      found = fit_at(key, future, moments[high]);
    }
    while (found && low < high) {
      const std::size_t middle = low + (high - low) / 2;
      auto sooner = fit_at(key, future, moments[middle]);
      sooner ? high = middle : low = middle + 1;
      if (sooner) found = std::move(sooner);
    }
    if (found) return found;
  }
  return std::nullopt;
}

std::optional<Slot> Planner::reserve(const SortKey& key) {
  constexpr int kMostSeasons = 32;
  const Demand& demand = key.demand();
  const auto in_season = [&](Instant from) {
    if (from == kNever || demand.is_forced) return std::optional(from);
    return next_start(accounts_.policy(), accounts_.queue_of(demand.account).name, demand.limit,
                      from);
  };
  Future future(machine_, earmarks_, now_);
  work_ += machine_.running().size();
  std::optional<Instant> from = in_season(now_);
  for (int i = 0; from && i < kMostSeasons; ++i) {
    auto found = first_fit(key, future, *from);
    if (!found) break;
    from = in_season(found->slot.at);
    if (from != found->slot.at) continue;

    found->spare = capacities_at(future, found->slot.at, nullptr);
    take(found->slot, /*is_earmark=*/false);
    take_from(found->spare, found->slot.placement);
    for (const Capacity& capacity : found->spare) found->spare_cpus += capacity.free.cpus;
    return backfill_reservations_.emplace_back(std::move(*found)).slot;
  }
  return std::nullopt;
}

std::vector<Slot> Planner::backfill_reservations() const {
  std::vector<Slot> slots;
  slots.reserve(backfill_reservations_.size());
  for (const BackfillReservation& backfill : backfill_reservations_) slots.push_back(backfill.slot);
  return slots;
}

}  // namespace muster::schedule
