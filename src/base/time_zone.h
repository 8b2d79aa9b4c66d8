#pragma once

#include <string>
#include <vector>

#include "base/instant.h"

namespace muster {

/// What the clocks of one place show, as a table, so that calendars need no I/O and no global
/// state. A reading of those clocks is a Duration since they showed the start of 1970.
class TimeZone {
 public:
  struct Shift {
    Instant from;
    Duration offset{};  ///< Ahead of UTC.
  };

  /// UTC.
  TimeZone() = default;

  /// `shifts` rise in time. The first also holds for all earlier times.
  TimeZone(std::string name, std::vector<Shift> shifts)
      : name_(std::move(name)), shifts_(std::move(shifts)) {}

  /// Empty for a machine's own zone.
  const std::string& name() const { return name_; }

  Duration reading_at(Instant instant) const;

  /// The first moment at which the clocks show `reading`, or jump past it.
  Instant instant_of(Duration reading) const;

  /// "2031-03-09 14:05", with the seconds if there are any.
  std::string format(Instant instant) const;

  /// "2031-03".
  std::string month_of(Instant instant) const;
  Instant start_of_next_month(Instant instant) const;

 private:
  std::vector<Shift>::const_iterator shift_at(Instant instant) const;

  std::string name_ = "UTC";
  std::vector<Shift> shifts_{{}};
};

}  // namespace muster
