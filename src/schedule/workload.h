#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/instant.h"

/// The Standard Workload Format of the Parallel Workloads Archive.
namespace muster::schedule {

struct TracedJob {
  std::int64_t id = 0;
  Duration submitted{};  ///< Since the trace began.
  Duration length{};     ///< At most its limit.
  Duration limit{};
  std::uint32_t cpus = 0;
  std::uint32_t user = 0;  ///< Each of these three is 0 if it is not known.
  std::uint32_t group = 0;
  std::uint32_t queue = 0;
};

struct Workload {
  std::optional<std::uint32_t> cpus;  ///< MaxProcs, or failing that MaxNodes.
  Instant start;
  std::vector<TracedJob> jobs;  ///< By time of submission, then by id.
  std::size_t unusable = 0;     ///< Jobs with no time of submission, length, limit or width.
};

/// Errors give `file_name` and the line.
Result<Workload> parse_workload(std::string_view saved, const std::string& file_name);

}  // namespace muster::schedule
