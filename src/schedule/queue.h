#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "base/instant.h"
#include "schedule/placement.h"

namespace muster::schedule {

inline constexpr Duration kNoLimit = kNever.since_epoch;

/// All that the scheduler knows of a waiting job, but for its id.
struct Demand {
  Shape shape;
  Duration limit = kNoLimit;
  std::int64_t priority = 0;  ///< Higher goes first. Among equals, the lower id does.
  friend auto operator<=>(const Demand&, const Demand&) = default;
};

/// The jobs that could start if there were room. Those with equal demands wait in one line, of
/// which a pass need try only the front: its cost follows the kinds of job, not their number.
class Queue {
 public:
  using Lines = std::map<Demand, std::set<JobId>>;

  Queue() = default;
  Queue(Queue&&) = default;
  Queue& operator=(Queue&&) = default;

  void add(JobId job, const Demand& demand);
  void remove(JobId job);

  /// Null if the job is not here.
  const Demand* demand_of(JobId job) const;
  const Lines& lines() const { return lines_; }
  std::size_t size() const { return line_of_.size(); }

  /// How many jobs go before this one, which must be here.
  std::size_t count_ahead(JobId job) const;

 private:
  Lines lines_;
  std::unordered_map<JobId, Lines::iterator> line_of_;
};

/// Visits a queue's jobs in order. The job in hand may be removed from the queue on the way.
class Walk {
 public:
  struct Stop {
    JobId job{};
    const Queue::Lines::value_type* line = nullptr;
  };

  explicit Walk(const Queue& queue);

  /// Gives the first job not yet visited, and leaves out the rest of its line from then on...
  std::optional<Stop> next();

  /// ...unless this is called, before the job is removed.
  void go_on_behind(const Stop& stop);

 private:
  std::vector<Stop> fronts_;  ///< A heap.
};

}  // namespace muster::schedule
