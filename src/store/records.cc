#include "store/records.h"

#include <array>

namespace muster::store {

std::string_view label(JobState state) {
  constexpr std::array kLabels{"pending",   "running", "suspended",
                               "completed", "failed",  "cancelled"};
  return number(state) < kLabels.size() ? kLabels[number(state)] : "unknown";
}

const Finding& best_finding(const JobRecord& job) {
  return job.from_log.summary.empty() ? job.finding : job.from_log;
}

std::uint64_t cpus_of(const JobRecord& job) {
  std::uint64_t cpus = 0;
  for (const Seat& seat : job.seats) cpus += seat.resources.cpus;
  return cpus;
}

Strings nodes_of(const JobRecord& job) {
  Strings nodes;
  for (const Seat& seat : job.seats) nodes.push_back(seat.node);
  return nodes;
}

Duration elapsed(const JobRecord& job, Instant now) {
  return job.started ? std::max(job.ended.value_or(now) - *job.started - job.pacing.given(now), 0ms)
                     : 0ms;
}

std::optional<double> efficiency(const JobRecord& job) {
  if (!job.ended || !job.status) return std::nullopt;
  Duration offered{};
  for (const Seat& seat : job.seats) offered += seat.resources.cpus * elapsed(job, *job.ended);
  if (offered == 0ms) return std::nullopt;
  return static_cast<double>(job.usage.cpu_time.count()) / static_cast<double>(offered.count());
}

}  // namespace muster::store
