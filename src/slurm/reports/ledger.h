#pragma once

#include <map>
#include <string>
#include <vector>

#include "slurm/reports/request.h"

namespace muster::slurm::reports {

/// What the jobs held in a request's period.
struct Ledger {
  struct Key {
    std::string account;
    UserId user{};
    std::uint64_t size = 0;  ///< The jobs' count of the first resource.
    friend auto operator<=>(const Key&, const Key&) = default;
  };

  struct Used {
    std::vector<double> seconds;  ///< For each of the request's resources, its count times time.
    std::uint64_t jobs = 0;

    Used& operator+=(const Used& more);
  };

  std::map<Key, Used> used;
  std::map<std::string, Strings> ancestors;  ///< Of the site's groups, from the top.
  model::CapacityRecord capacity;            ///< For as much of the period as the cluster existed.

  /// From the root down to the account itself.
  Strings path_of(const std::string& account) const;
};

/// Reads the history a page at a time, and keeps only sums.
Result<Ledger> read_ledger(Connection& connection, const Request& request, Instant now);

}  // namespace muster::slurm::reports
