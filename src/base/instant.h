#pragma once

#include <compare>
#include <ctime>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/fields.h"
#include "base/units.h"

namespace muster {

/// A moment in UTC.
struct Instant {
  Duration since_epoch{};

  friend auto operator<=>(const Instant&, const Instant&) = default;
  friend Instant operator+(Instant at, Duration later) { return {at.since_epoch + later}; }
  friend Duration operator-(Instant to, Instant from) { return to.since_epoch - from.since_epoch; }
  MUSTER_FIELDS({1, since_epoch})
};

/// This is later than any real moment, and a duration can be added to it without overflow.
inline constexpr Instant kNever{Duration::max() / 2};

std::tm local_time(Instant instant);

/// "2031-03-09 14:05:00", in the local time zone.
std::string format_local(Instant instant);

/// "2031-03-09T13:05:00.250Z".
std::string format_utc(Instant instant);

/// Reads "now", "+2h", "18:30" (the next such time), "2031-03-09" or "2031-03-09T18:30[:00]", in
/// the local time zone.
Result<Instant> parse_instant(std::string_view text, Instant now);

/// "2031-3" as "2031-03".
Result<std::string> parse_month(std::string_view text);

}  // namespace muster
