#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "schedule/accounts.h"
#include "schedule/placement.h"

namespace muster::schedule {

inline constexpr Duration kNoLimit = kNever.since_epoch;

/// When a job that starts at `start` must have ended.
inline Instant end_of(Instant start, Duration limit) { return std::min(start + limit, kNever); }

/// All that the scheduler knows of a waiting job, but for its id and its age.
struct Demand {
  Shape shape;
  Duration limit = kNoLimit;
  AccountId account{};
  std::uint32_t nice = 0;
  bool is_forced = false;
  bool is_elastic = false;  ///< Its owner gave no limit, so it may be cut to fit their booking.
  std::uint32_t most_switches = 0;  ///< 0 for the fewest that it could have on an idle cluster.
  Duration switch_wait{};           ///< For how long it insists on that.
  std::string booking;              ///< If set, it starts only in a booking of this name.
  friend auto operator<=>(const Demand&, const Demand&) = default;
};

struct Waiter {
  Instant since;
  JobId job{};
  friend auto operator<=>(const Waiter&, const Waiter&) = default;
};

/// The jobs that could start if there were room. Those with equal demands wait in one line, of
/// which a pass need try only the front: its cost follows the kinds of job, not their number.
class Queue {
 public:
  struct Line {
    std::set<Waiter> waiters;
    Instant capped_until;  ///< Its jobs age only from then. kNever while a limit holds them.
  };

  using Lines = std::map<Demand, Line>;
  using Entry = Lines::value_type;

  Queue() = default;
  Queue(Queue&&) = default;
  Queue& operator=(Queue&&) = default;

  Line& add(const Waiter& waiter, const Demand& demand);
  void remove(JobId job);

  /// Null if the job is not here.
  const Entry* line_of(JobId job) const;
  Waiter waiter_of(JobId job) const { return {places_.at(job).since, job}; }

  Lines& lines() { return lines_; }
  const Lines& lines() const { return lines_; }
  std::size_t size() const { return places_.size(); }

 private:
  struct Place {
    Lines::iterator line;
    Instant since;
  };

  Lines lines_;
  std::unordered_map<JobId, Place> places_;
};

}  // namespace muster::schedule
