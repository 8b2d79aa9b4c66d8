#pragma once

#include "schedule/calendar.h"
#include "schedule/machine.h"
#include "schedule/walk.h"

namespace muster::schedule {

/// When and where a job runs.
struct Slot {
  JobId job{};
  Instant at;  ///< kNever if it waits for a job that has no time limit.
  Instant until;
  Placement placement;
  AccountId account{};
};

/// Finds slots, now or later, that break no rule of the calendar and delay no backfill reservation.
/// A planner and its reservations last for one pass.
class Planner {
 public:
  Planner(const Accounts& accounts, const Calendar& calendar, const Machine& machine, Instant now);

  /// Whether the time of day lets the job start now.
  bool fits_time_of_day(const Demand& demand) const;

  /// Whether the shape fits on the nodes that are not closed, ignoring other jobs and the calendar.
  bool could_ever_fit(const Shape& shape);

  /// Whether the job could start now, but for other jobs.
  bool waits_only_for_jobs(const SortKey& key);

  /// Whether the job could start as the booking begins, but for other jobs.
  bool fits_in(const SortKey& key, const Reservation& booking);

  std::vector<Window> windows_now(const Demand& demand) const;
  std::optional<Slot> fit_now(const SortKey& key, const Window& window,
                              std::span<const Capacity> capacities);

  /// Call for each slot that `fit_now` gave and is taken. An earmark is a slot whose job cannot
  /// start yet, and so is not on the Machine.
  void take(const Slot& slot, bool is_earmark);

  /// Makes a backfill reservation at the job's earliest slot, if all other jobs run to their
  /// limits.
  std::optional<Slot> reserve(const SortKey& key);
  std::vector<Slot> backfill_reservations() const;

  /// The work done, in visits to a node or a job.
  std::size_t work() const { return work_; }

 private:
  struct BackfillReservation {
    Slot slot;
    SortKey key;
    Window window;
    std::vector<Capacity> spare;  ///< For each node, what is left at its start.
    std::uint64_t spare_cpus = 0;
  };

  class Future;

  std::optional<Placement> fit(const SortKey& key, Instant start, const Window& window,
                               std::span<const Capacity> capacities,
                               bool heeds_reservations = true);
  std::optional<Placement> fit_by_moving(BackfillReservation& backfill, const SortKey& key,
                                         const Window& window,
                                         std::span<const Capacity> capacities);
  bool is_compact_enough(const SortKey& key, Instant start, const Placement& placement);
  bool fits_alone(const SortKey& key, Instant start);
  std::size_t fewest_switches(const Shape& shape);
  const std::vector<Capacity>& empty_capacities();

  /// Gives each node's capacity at `moment`. With `only_for`, it leaves out the nodes that are of
  /// no use to that shape.
  std::vector<Capacity> capacities_at(Future& future, Instant moment, const Shape* only_for);
  std::optional<BackfillReservation> fit_at(const SortKey& key, Future& future, Instant start);
  std::optional<BackfillReservation> first_fit(const SortKey& key, Future& future, Instant from);

  const Accounts& accounts_;
  const Calendar& calendar_;
  const Machine& machine_;
  Instant now_;
  std::vector<Duration> longest_now_;  ///< For each queue.
  std::vector<Capacity> empty_capacities_;
  std::map<Shape, std::size_t> fewest_switches_;  ///< 0 if it never fits.
  std::vector<Slot> earmarks_;                    ///< Taken, and not on the machine.
  std::vector<BackfillReservation> backfill_reservations_;
  std::size_t work_ = 0;
};

}  // namespace muster::schedule
