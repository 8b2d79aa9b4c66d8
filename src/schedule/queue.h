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
  resource::NamedAmounts licences;
  bool excludes_other_users = false;

  friend auto operator<=>(const Demand&, const Demand&) = default;
};

/// The least that the job can come to hold.
inline Totals totals_of(const Demand& demand) {
  return with_licences(totals_of(demand.shape), demand.licences);
}

/// What the job holds when it is so placed.
inline Totals totals_of(const Demand& demand, const Placement& placement) {
  return with_licences(totals_of(placement), demand.licences);
}

struct Arrival {
  Instant since;
  JobId job{};
  friend auto operator<=>(const Arrival&, const Arrival&) = default;
};

/// The jobs that wait only for free capacity. Those with equal demands wait in one line, of which a
/// pass need try only the front: its cost follows the kinds of job, not their number.
class Queue {
 public:
  struct Line {
    std::set<Arrival> arrivals;
    mutable std::size_t front = 0;  ///< Among its account's fronts.
  };

  using Lines = std::map<Demand, Line>;
  using Entry = Lines::value_type;

  /// A job, with the parts of its demand that decide its sort key. A pass reads one for every line,
  /// and would spend most of its time on missing the cache if they were not side by side.
  struct QueuedJob {
    Arrival arrival;
    Instant capped_until;  ///< Its line ages only from then. kNever while a limit holds it.
    Duration limit{};
    Totals least;
    AccountId account{};
    std::uint32_t nice = 0;
    bool is_forced = false;
    const Entry* line = nullptr;
  };

  Queue() = default;
  Queue(Queue&&) = default;
  Queue& operator=(Queue&&) = default;

  /// Adds a job to a line, and gives the job at its front. A job with a choice of queues is added
  /// once for each, and leaves all of its lines together.
  QueuedJob& add(const Arrival& arrival, const Demand& demand);
  bool has_choices(JobId job) const { return !choices_.empty() && choices_.contains(job); }
  void remove(JobId job);

  /// Null if the job is not here.
  const Entry* line_of(JobId job) const;
  QueuedJob queued_job(JobId job) const;
  std::optional<QueuedJob> behind(const Entry& line, const Arrival& arrival) const;

  /// For each account, the fronts of its lines in no order.
  using Fronts = std::vector<QueuedJob>;
  std::span<Fronts> fronts() { return fronts_; }
  std::span<const Fronts> fronts() const { return fronts_; }
  std::size_t lines() const { return lines_.size(); }
  std::size_t size() const { return places_.size(); }

 private:
  struct Place {
    Lines::iterator line;
    Instant since;
  };

  Lines::iterator join(const Arrival& arrival, const Demand& demand);
  void leave(JobId job, const Place& place);
  QueuedJob front_of(const Entry& line, const Arrival& as) const;

  Lines lines_;
  std::vector<Fronts> fronts_;
  std::unordered_map<JobId, Place> places_;
  std::multimap<JobId, Place> choices_;  ///< Beyond the first.
};

}  // namespace muster::schedule
