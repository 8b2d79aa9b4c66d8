#include "schedule/timetable.h"

#include <algorithm>

namespace muster::schedule {
namespace {

constexpr Duration kSearched = 15 * 24h;  // Two weeks, as a change of the clocks can shorten one.

struct Occurrence {
  Instant from;
  Instant until;
};

/// The one that is under way at `moment`, or else the next.
Occurrence occurrence_of(const Period& period, const TimeZone& zone, Instant moment) {
  using std::chrono::days;
  for (days day = std::chrono::floor<days>(zone.reading_at(moment)) - days(1);; ++day) {
    const std::chrono::weekday weekday{std::chrono::sys_days(day)};
    if (!period.days[weekday.iso_encoding() - 1]) continue;
    const Occurrence found{zone.instant_of(day + period.from), zone.instant_of(day + period.until)};
    if (found.until > std::max(moment, found.from)) return found;
  }
}

}  // namespace

std::int32_t priority_at(const Policy& policy, std::string_view queue, Instant now) {
  for (const Period& period : policy.periods) {
    if (period.priority && is_listed(queue, period.queues) &&
        occurrence_of(period, policy.zone, now).from <= now) {
      return *period.priority;
    }
  }
  return 0;
}

Allowance allowance_at(const Policy& policy, std::string_view queue, Instant start) {
  Allowance allowance;
  for (const Period& period : policy.periods) {
    if (!period.max_time || !is_listed(queue, period.queues)) continue;
    const Occurrence next = occurrence_of(period, policy.zone, start);
    // This is in whole minutes, or a job that just fits the night could start only at its first
    // instant.
    const Duration longest =
        std::chrono::ceil<std::chrono::minutes>(std::max(next.from - start, 0ms)) +
        *period.max_time;
    if (longest < allowance.longest) allowance = {longest, &period, next.until};
  }
  return allowance;
}

std::optional<Instant> next_start(const Policy& policy, std::string_view queue, Duration limit,
                                  Instant from) {
  for (Instant start = from; start < from + kSearched;) {
    const Allowance allowance = allowance_at(policy, queue, start);
    if (limit <= allowance.longest) return start;
    start = allowance.rises_at;
  }
  return std::nullopt;
}

Duration longest_ever(const Policy& policy, std::string_view queue, Instant from) {
  Duration longest{};
  for (Instant start = from; start < from + kSearched;) {
    const Allowance allowance = allowance_at(policy, queue, start);
    longest = std::max(longest, allowance.longest);
    start = allowance.rises_at;
  }
  return longest;
}

Instant next_period_change(const Policy& policy, Instant after) {
  Instant change = kNever;
  for (const Period& period : policy.periods) {
    const Occurrence next = occurrence_of(period, policy.zone, after);
    change = std::min(change, next.from > after ? next.from : next.until);
  }
  return change;
}

bool overlap(const Period& a, const Period& b) {
  for (std::size_t day = 0; day < 7; ++day) {
    for (const int apart : {-1, 0, 1}) {
      const auto other_day = static_cast<std::size_t>(static_cast<int>(day) + 7 + apart) % 7;
      if (a.days[day] && b.days[other_day] && a.from < b.until + apart * 24h &&
          b.from + apart * 24h < a.until) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace muster::schedule
