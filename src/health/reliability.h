#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace muster::health {

/// For parts that fail at a steady rate, and were watched for a time that was fixed beforehand.
struct Lifetime {
  double part_hours = 0;
  std::uint64_t failures = 0;
  std::optional<double> mtbf_hours;  ///< Empty while nothing has failed, as is `most_hours`.

  /// The exact 90% Poisson interval of the MTBF.
  double least_hours = 0;
  std::optional<double> most_hours;

  double yearly_rate = 0;  ///< Failures for each part in a year of 8,760 hours.
};

Lifetime estimate_lifetime(double part_hours, std::uint64_t failures);

struct NodeMemory {
  std::uint64_t corrected = 0;
  std::uint64_t modules_replaced = 0;
};

/// Each counts nodes.
struct MemoryCensus {
  static constexpr std::uint64_t kFew = 4;
  static constexpr std::uint64_t kMany = 250'000;

  std::uint64_t nodes = 0;
  std::uint64_t with_errors = 0;
  std::uint64_t with_few = 0;
  std::uint64_t with_many = 0;
  std::uint64_t with_replacements = 0;
  std::uint64_t unaffected = 0;
};

MemoryCensus take_census(std::span<const NodeMemory> nodes);

}  // namespace muster::health
