#pragma once

#include "schedule/policy.h"

/// The periods of a policy, laid out in time. The rule for time limits is that at every moment, the
/// time that a job has left is within the limit then in force. So with 1 hour by day from 08:00, a
/// job of 6 hours starts by 03:00.
namespace muster::schedule {

/// What the time of day adds to the priority of a queue's jobs.
std::int32_t priority_at(const Policy& policy, std::string_view queue, Instant now);

struct Allowance {
  Duration longest = kNever.since_epoch;  ///< Of the jobs that may start at that moment.
  const Period* because_of = nullptr;
  Instant rises_at = kNever;  ///< It only falls until then.
};

Allowance allowance_at(const Policy& policy, std::string_view queue, Instant start);

/// The first moment from `from` on at which a job with this limit may start, if there is one.
std::optional<Instant> next_start(const Policy& policy, std::string_view queue, Duration limit,
                                  Instant from);

/// The longest job that may start at some time in the coming weeks.
Duration longest_ever(const Policy& policy, std::string_view queue, Instant from);

/// When a period next begins or ends. kNever if there are none.
Instant next_period_change(const Policy& policy, Instant after);

bool overlap(const Period& a, const Period& b);

}  // namespace muster::schedule
