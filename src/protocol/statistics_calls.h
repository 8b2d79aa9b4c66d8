#pragma once

#include <string>
#include <vector>

#include "base/ids.h"
#include "model/capacity.h"
#include "protocol/call_rules.h"

/// The calls about what the cluster has had to offer, and how busy its controller is.
namespace muster::protocol {

struct CapacityReport {
  static constexpr std::string_view kKind = "capacity-report";

  /// The sum of the hours that begin in the period. Its `from` is when the records begin.
  model::CapacityRecord recorded;
  model::ResourceTime present;  ///< What the cluster has now, for one second.
  MUSTER_FIELDS({1, recorded}, {2, present})
};

struct ReportCapacity {
  static constexpr std::string_view kKind = "report-capacity";
  static constexpr CallRules kRules{.access = Access::kAnyone};
  using Reply = CapacityReport;

  Instant from;
  Instant until;
  MUSTER_FIELDS({1, from}, {2, until})
};

/// How often something was done, and how long that took.
struct Timing {
  std::uint64_t count = 0;
  std::uint64_t total_us = 0;
  std::uint64_t longest_us = 0;
  std::uint64_t last_us = 0;
  MUSTER_FIELDS({1, count}, {2, total_us}, {3, longest_us}, {4, last_us})
};

/// Counted since the controller started, or since they were reset.
struct Statistics {
  static constexpr std::string_view kKind = "statistics";

  struct Jobs {
    std::uint64_t submitted = 0;
    std::uint64_t started = 0;
    std::uint64_t backfilled = 0;
    std::uint64_t completed = 0;
    std::uint64_t cancelled = 0;
    std::uint64_t failed = 0;
    MUSTER_FIELDS({1, submitted}, {2, started}, {3, backfilled}, {4, completed}, {5, cancelled},
                  {6, failed})
  };

  struct OfKind {
    std::string kind;
    Timing timing;
    MUSTER_FIELDS({1, kind}, {2, timing})
  };

  struct OfUser {
    UserId user{};
    Timing timing;
    MUSTER_FIELDS({1, user}, {2, timing})
  };

  Instant since;
  Instant now;
  Jobs jobs;
  Timing passes;
  std::optional<Instant> last_pass;
  std::uint64_t last_queue_length = 0;  ///< The jobs that the last pass could choose from.
  Timing saves;
  std::vector<OfKind> calls;
  std::vector<OfUser> callers;
  MUSTER_FIELDS({1, since}, {2, now}, {3, jobs}, {4, passes}, {5, last_pass},
                {6, last_queue_length}, {7, saves}, {8, calls}, {9, callers})
};

struct ShowStatistics {
  static constexpr std::string_view kKind = "show-statistics";
  static constexpr CallRules kRules{.access = Access::kAnyone};
  using Reply = Statistics;

  MUSTER_FIELDS()
};

struct ResetStatistics {
  static constexpr std::string_view kKind = "reset-statistics";
  static constexpr CallRules kRules{.access = Access::kAdmin, .action = "reset the statistics"};
  using Reply = Done;

  MUSTER_FIELDS()
};

}  // namespace muster::protocol
