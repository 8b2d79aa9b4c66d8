#pragma once

#include <set>

#include "schedule/scheduler.h"

/// Preemption by suspension. A background job whose CPUs are wanted runs on for its queue's grace
/// time. If they are still wanted then, it lends them, until the jobs that borrowed them have gone.
namespace muster::schedule {

/// Call before the job occupies the machine.
void mark_borrowed_cpus(const Machine& machine, Placement& placement);

/// Ends a pass, whose earmarks need the CPUs of the jobs in `wanted`.
void settle_suspensions(Scheduler& scheduler, const std::set<JobId>& wanted, Instant now,
                        Decisions& decisions);

}  // namespace muster::schedule
