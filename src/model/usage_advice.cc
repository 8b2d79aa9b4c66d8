#include "model/usage_advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"

namespace muster::model {
namespace {

/// Before that, starting and stopping outweigh the work.
constexpr Duration kLongEnoughToJudge = 10s;

std::uint64_t round_up(std::uint64_t value, std::uint64_t step) {
  return std::max<std::uint64_t>(divide_up(value, step), 1) * step;
}

/// With a quarter to spare, as the peak is sampled and no two runs are the same.
std::uint64_t memory_to_ask(std::uint64_t peak) {
  const std::uint64_t wanted = peak + peak / 4;
  return round_up(wanted, wanted <= 1000 * kMiB ? 100 * kMiB : 1024 * kMiB);
}

/// With a half to spare, as a job that runs out of time loses all of it.
Duration time_to_ask(Duration ran) {
  const auto minutes =
      static_cast<std::uint64_t>(std::chrono::ceil<std::chrono::minutes>(ran + ran / 2).count());
  return 1min * static_cast<std::int64_t>(round_up(minutes, minutes <= 10    ? 1
                                                            : minutes <= 60  ? 5
                                                            : minutes <= 360 ? 30
                                                                             : 60));
}

/// Whether the request was much too large, or came close to being too small.
bool is_worth_changing(double asked, double used, double advised) {
  return advised <= 0.6 * asked || used >= 0.9 * asked;
}

std::string as_list(Strings parts) {
  const std::string last = parts.back();
  parts.pop_back();
  return parts.empty() ? last : join(parts, ", ") + " and " + last;
}

Strings better_request(const Job& job, Duration ran) {
  const Attempt& attempt = job.attempt();
  const resource::Amounts given = resources_of(attempt);
  const auto as_number = [](auto amount) { return static_cast<double>(amount); };
  Strings asks;
  const std::uint64_t peak = attempt.usage.peak_memory_bytes;
  if (const std::uint64_t asked = memory_per_node(attempt);
      asked != 0 &&
      is_worth_changing(as_number(asked), as_number(peak), as_number(memory_to_ask(peak))))
    asks.push_back(format_bytes(memory_to_ask(peak)));
  // The mean hides bursts, and a thread for each core uses half of a node's CPUs.
  const double busy = in_seconds(attempt.usage.cpu_time) / in_seconds(std::max<Duration>(ran, 1s));
  const auto enough = static_cast<std::size_t>(
      std::max(std::ceil(busy * 1.25 - 0.3), std::max(as_number(attempt.allocation.size()), 1.0)));
  const bool has_too_many = ran >= kLongEnoughToJudge && given.gpus == 0 &&
                            busy < 0.35 * as_number(given.cpus) && enough < given.cpus;
  // With fewer CPUs, all its work may have to be added to the time that it took.
  const Duration needed =
      has_too_many ? ran + attempt.usage.cpu_time / static_cast<std::int64_t>(enough) : ran;
  // An attempt that went on from a checkpoint says little of the whole.
  if (const auto limit = job.time_limit();
      limit && job.attempts.size() == 1 &&
      is_worth_changing(in_seconds(*limit), in_seconds(needed), in_seconds(time_to_ask(needed))))
    asks.push_back(format_duration(time_to_ask(needed)));
  if (has_too_many) asks.push_back(count_of(enough, "CPU"));
  return asks;
}

}  // namespace

std::uint64_t memory_per_node(const Attempt& attempt) {
  std::uint64_t most = 0;
  for (const NodeAllocation& part : attempt.allocation)
    most = std::max<std::uint64_t>(most, part.resources.memory_mib * kMiB);
  return most;
}

std::string usage_line(const Job& job, Instant now) {
  const Attempt& attempt = job.attempt();
  if (!is_measured(attempt)) return "";
  const Duration ran = elapsed(attempt, now);
  const resource::Amounts given = resources_of(attempt);
  const auto of = [](const std::string& used, bool has_limit, const std::string& limit) {
    return has_limit ? used + " of " + limit : used;
  };
  Strings parts{of(format_bytes(attempt.usage.peak_memory_bytes), memory_per_node(attempt) != 0,
                   format_bytes(memory_per_node(attempt))) +
                    (attempt.allocation.size() > 1 ? " a node" : ""),
                of(format_duration(ran < 1s ? ran : std::chrono::round<std::chrono::seconds>(ran)),
                   job.time_limit().has_value(), format_duration(job.time_limit().value_or(0ms)))};
  for (const auto& [share, count, noun] : {std::tuple(efficiency(attempt), given.cpus, "CPU"),
                                           {gpu_efficiency(attempt), given.gpus, "GPU"}}) {
    if (share) parts.push_back(fmt::format("{:.0f}% of {}", 100 * *share, count_of(count, noun)));
  }
  const std::string used = (is_over(job.state) ? "used " : "has used ") + as_list(parts);
  const bool went_well =
      job.state == JobState::kCompleted && best_verdict(job).cause == Cause::kNone;
  const Strings asks = went_well ? better_request(job, ran) : Strings{};
  return asks.empty() ? used : used + "; next time ask for " + as_list(asks);
}

}  // namespace muster::model
