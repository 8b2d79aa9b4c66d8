#pragma once

#include "schedule/scheduler.h"

/// How much longer running jobs may go on at nobody else's cost.
namespace muster::schedule {

/// The end that each of some running jobs asks for, which is later than its present one.
using WantedEnds = std::map<JobId, Instant>;

struct Extension {
  enum class Bar : std::uint8_t { kNone, kTimeOfDay, kCalendar, kWaitingJob };

  /// Each job may run until this, or until the end that it wants or has already.
  Instant until = kNever;
  Bar bar = Bar::kNone;  ///< kNone if all may have what they want.
  JobId delayed{};       ///< For kWaitingJob.
};

/// Finds an end that breaks no rule of the calendar, and makes no expected start later, but for
/// those of background jobs. The work is bounded, so a later end may be harmless too.
/// The scheduler is left as it was.
Extension harmless_extension(Scheduler& scheduler, const Upcoming& upcoming,
                             const WantedEnds& wanted, Instant now);

}  // namespace muster::schedule
