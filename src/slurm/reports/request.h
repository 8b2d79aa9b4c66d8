#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/capacity.h"
#include "slurm/selection.h"

/// sreport: what it is asked for, what was used, and the tables that it makes of that.
namespace muster::slurm::reports {

enum class Report : std::uint8_t { kUtilization, kAccountsByUser, kUsersByAccount, kTop, kSizes };

/// A resource that Slurm tracks: "cpu", "mem", "node", "gres/NAME" or "license/NAME".
struct Tres {
  std::string name;
  double model::ResourceTime::*capacity = nullptr;  ///< Null if the cluster's is not recorded.

  std::uint64_t held_by(const model::JobSpec& spec, const model::Attempt& attempt) const;
};

/// Reads the list of -T.
Result<std::vector<Tres>> parse_tres(std::string_view list);

/// How usage is written.
struct TimeUnit {
  std::string_view title = "Minutes";
  double seconds = 60;  ///< 0 for the percentage alone.
  bool has_percentage = false;

  std::string text(double used_seconds, double of_seconds) const;
};

Result<TimeUnit> parse_time_unit(std::string_view text);

struct Request {
  Report report = Report::kUtilization;
  Instant from;
  Instant until;
  std::vector<Tres> resources;  ///< Empty for CPUs alone, which then get no column of their name.
  TimeUnit unit;
  Strings format;
  Selection selection;  ///< Of its users, partitions and clusters.
  Strings accounts;     ///< Each stands for its subaccounts too.
  bool is_tree = false;

  std::uint32_t top_count = 10;
  bool joins_accounts = false;

  std::vector<std::uint64_t> size_bounds{50, 250, 500,
                                         1000};  ///< Empty for a column for each size.
  bool counts_jobs = false;
  bool is_flat = false;
  bool lists_subaccounts = false;

  std::vector<Tres> counted() const;
};

/// Reads words such as "cluster utilization start=2031-03-01". The period is in whole hours.
Result<void> read_request(const Strings& words, Instant now, Request& request);

}  // namespace muster::slurm::reports
