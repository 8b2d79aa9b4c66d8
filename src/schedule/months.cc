#include "schedule/months.h"

#include <algorithm>

namespace muster::schedule {
namespace {

Instant start_of_month(const TimeZone& zone, int month) {
  namespace chrono = std::chrono;
  const auto first = chrono::year(month / 12) / (month % 12 + 1) / 1;
  return zone.instant_of(chrono::sys_days(first).time_since_epoch());
}

}  // namespace

int month_number(std::string_view month) {
  const auto [year, in_year] = cut(month, '-');
  return 12 * parse_integer<int>(year).value_or(0) + parse_integer<int>(in_year).value_or(1) - 1;
}

BudgetPeriod period_at(const Budget& budget, const TimeZone& zone, Instant now) {
  if (budget.months == 0) return {budget.first_month, start_of_month(zone, budget.first_month)};
  const int month = month_number(zone.month_of(now));
  const int first =
      month - (month + budget.months - budget.first_month % budget.months) % budget.months;
  return {first, start_of_month(zone, first), start_of_month(zone, first + budget.months)};
}

std::vector<PartOfMonth> split_by_month(const TimeZone& zone, Instant from, Instant until) {
  std::vector<PartOfMonth> parts;
  do {
    const Instant end = std::clamp(until, from, zone.start_of_next_month(from));
    parts.push_back({zone.month_of(from), from, end});
    from = end;
  } while (from < until);
  return parts;
}

}  // namespace muster::schedule
