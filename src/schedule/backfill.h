#pragma once

#include <optional>
#include <vector>

#include "schedule/machine.h"
#include "schedule/queue.h"

/// EASY backfill. Does no I/O and reads no clock.
namespace muster::schedule {

/// When and where a job starts.
struct Slot {
  JobId job{};
  Instant at;  ///< kNever if it waits for a job that has no time limit.
  Placement placement;
};

struct Decisions {
  std::vector<Slot> starts;

  /// The first job that has to wait. Not looked for once no CPU is free.
  std::optional<Slot> head;

  std::size_t fits_tried = 0;  ///< A measure of the work done.
};

/// Starts jobs in order until one does not fit, and then those that will not delay that one. A job
/// that the open nodes could never hold is passed over. Those that start move from `queue` to
/// `machine`.
Decisions run_pass(Queue& queue, Machine& machine, Instant now);

/// Where a queued job will start if every job runs to its limit and none arrives. Nothing if that
/// depends on a job with no limit, or is too far off to work out quickly.
std::optional<Slot> forecast(const Queue& queue, Machine machine, Instant now, JobId job);

/// When a job that starts at `start` must have ended.
inline Instant end_of(Instant start, Duration limit) { return std::min(start + limit, kNever); }

}  // namespace muster::schedule
