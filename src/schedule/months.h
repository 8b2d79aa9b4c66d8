#pragma once

#include "schedule/policy.h"

/// Budgets' periods. Months are counted from January of the year 0.
namespace muster::schedule {

/// Reads "2031-03".
int month_number(std::string_view month);

struct BudgetPeriod {
  int first_month = 0;
  Instant from;
  Instant until = kNever;
};

/// A budget that is never renewed has one period, which may not have begun.
BudgetPeriod period_at(const Budget& budget, const TimeZone& zone, Instant now);

struct PartOfMonth {
  std::string month;
  Instant from;
  Instant until;
};

/// Gives at least one part, so that a job of no length is still counted.
std::vector<PartOfMonth> split_by_month(const TimeZone& zone, Instant from, Instant until);

}  // namespace muster::schedule
