#include "health/reliability.h"

#include <cmath>

namespace muster::health {
namespace {

/// The chance of at most `count` events where `mean` are expected.
double poisson_at_most(std::uint64_t count, double mean) {
  double sum = 0;
  double log_term = -mean;
  for (std::uint64_t k = 0; k <= count; ++k) {
    sum += std::exp(log_term);
    log_term += std::log(mean / static_cast<double>(k + 1));
  }
  return sum;
}

/// The mean at which that chance is `chance`, by bisection.
double mean_where(std::uint64_t count, double chance) {
  double low = 0;
  double high = 2 * static_cast<double>(count) + 20;
  for (int step = 0; step < 50; ++step) {
    const double middle = (low + high) / 2;
    (poisson_at_most(count, middle) > chance ? low : high) = middle;
  }
  return high;
}

}  // namespace

Lifetime estimate_lifetime(double part_hours, std::uint64_t failures) {
  constexpr double kHoursInYear = 8760;
  constexpr double kTail = 0.05;
  Lifetime lifetime{part_hours, failures};
  lifetime.least_hours = part_hours / mean_where(failures, kTail);
  if (failures == 0 || part_hours <= 0) return lifetime;
  lifetime.mtbf_hours = part_hours / static_cast<double>(failures);
  lifetime.most_hours = part_hours / mean_where(failures - 1, 1 - kTail);
  lifetime.yearly_rate = kHoursInYear / *lifetime.mtbf_hours;
  return lifetime;
}

MemoryCensus take_census(std::span<const NodeMemory> nodes) {
  MemoryCensus census{.nodes = nodes.size()};
  for (const NodeMemory& node : nodes) {
    if (node.corrected > 0) ++census.with_errors;
    if (node.corrected > 0 && node.corrected <= MemoryCensus::kFew) ++census.with_few;
    if (node.corrected > MemoryCensus::kMany) ++census.with_many;
    if (node.modules_replaced > 0) ++census.with_replacements;
    if (node.corrected == 0 && node.modules_replaced == 0) ++census.unaffected;
  }
  return census;
}

}  // namespace muster::health
