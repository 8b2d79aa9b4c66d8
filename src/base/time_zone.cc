#include "base/time_zone.h"

#include <algorithm>

namespace muster {

std::vector<TimeZone::Shift>::const_iterator TimeZone::shift_at(Instant instant) const {
  return std::ranges::upper_bound(shifts_.begin() + 1, shifts_.end(), instant, {}, &Shift::from) -
         1;
}

Duration TimeZone::reading_at(Instant instant) const {
  return instant.since_epoch + shift_at(instant)->offset;
}

Instant TimeZone::instant_of(Duration reading) const {
  auto shift = shift_at({reading - 24h});
  while (shift + 1 != shifts_.end() && Instant{reading - shift->offset} >= shift[1].from) ++shift;
  const Instant found{reading - shift->offset};
  return shift == shifts_.begin() ? found : std::max(found, shift->from);
}

std::string TimeZone::format(Instant instant) const {
  std::string text = format_utc({reading_at(instant)});
  text[text.find('T')] = ' ';
  text.resize(text.find('.'));
  if (text.ends_with(":00")) text.resize(text.rfind(':'));
  return text;
}

std::string TimeZone::month_of(Instant instant) const {
  const std::string text = format(instant);
  return text.substr(0, text.rfind('-'));
}

Instant TimeZone::start_of_next_month(Instant instant) const {
  namespace chrono = std::chrono;
  const chrono::year_month_day today(
      chrono::sys_days(chrono::floor<chrono::days>(reading_at(instant))));
  const auto first = (today.year() / today.month() + chrono::months(1)) / 1;
  // Clocks that go back at midnight show the old month once more.
  return std::max(instant_of(chrono::sys_days(first).time_since_epoch()), instant + 1ms);
}

}  // namespace muster
