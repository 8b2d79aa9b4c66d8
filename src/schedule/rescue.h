#pragma once

#include "schedule/scheduler.h"

/// A rescue puts an overdue job first, so that no job starves.
namespace muster::schedule {

/// Has `ranker` put first the oldest overdue job of each group that is due a rescue, and gives
/// them. One that waits for a limit or for the calendar does not use up its group's rescue.
std::vector<JobId> choose_rescues(const Scheduler& scheduler, const Accounting& accounting,
                                  Planner& planner, Ranker& ranker, Instant now);

/// The backfill reservations that the oldest rescued jobs would get, however full the cluster is.
std::vector<Slot> reserve_for_rescues(const Scheduler& scheduler, Instant now);

}  // namespace muster::schedule
