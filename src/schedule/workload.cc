#include "schedule/workload.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace muster::schedule {
namespace {

constexpr std::size_t kFieldsOfAJob = 18;
constexpr double kLargestField = 4e9;

void read_header(std::string_view comment, Workload& workload) {
  const auto [key, rest] = cut(comment, ':');
  const auto values = words(rest);
  const auto value = values.empty() ? std::nullopt : parse_integer<std::uint32_t>(values.front());
  if (value.value_or(0) == 0) return;
  if (trim(key) == "MaxProcs" || (trim(key) == "MaxNodes" && !workload.cpus)) workload.cpus = value;
  if (trim(key) == "UnixStartTime") workload.start = {std::chrono::seconds(*value)};
}

/// Nothing for a job that cannot be replayed.
Result<std::optional<TracedJob>> read_job(std::string_view line) {
  const auto texts = words(line);
  if (texts.size() < kFieldsOfAJob) {
    return fail({.cause = fmt::format("a job has {} numbers, and this line has {}", kFieldsOfAJob,
                                      texts.size()),
                 .remedy = "comments begin with ';'"});
  }
  // Numbered from 1, as in the format's definition. Some traces have fractions.
  std::array<std::int64_t, kFieldsOfAJob + 1> field{};
  for (const std::size_t i : {1U, 2U, 4U, 5U, 8U, 9U, 12U, 13U, 15U}) {
    const std::string_view text = texts[i - 1];
    double value = 0;
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || stop != text.data() + text.size() ||
        !(std::abs(value) <= kLargestField))
      return fail({.cause = fmt::format("field {}, '{}', is not a number of up to 4e9", i,
                                        text.substr(0, 40))});
    field.at(i) = static_cast<std::int64_t>(value);
  }
  const auto known = [&](std::size_t i) {
    return static_cast<std::uint32_t>(std::max<std::int64_t>(field.at(i), 0));
  };
  const std::uint32_t cpus = known(8) != 0 ? known(8) : known(5);
  if (field[2] < 0 || field[4] <= 0 || field[9] <= 0 || cpus == 0) return std::nullopt;
  return TracedJob{field[1],      field[2] * 1s, std::min(field[4], field[9]) * 1s,
                   field[9] * 1s, cpus,          known(12),
                   known(13),     known(15)};
}

}  // namespace

Result<Workload> parse_workload(std::string_view saved, const std::string& file_name) {
  Workload workload;
  const std::string text = as_plain_text(saved);
  std::size_t line_number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++line_number;
    line = trim(line);
    if (line.starts_with(';')) read_header(line.substr(1), workload);
    if (line.empty() || line.starts_with(';')) continue;
    const auto job = read_job(line);
    if (!job) {
      return fail(
          {job.error().cause, fmt::format("{}:{}", file_name, line_number), job.error().remedy});
    }
    if (*job) workload.jobs.push_back(**job);
    if (!*job) ++workload.unusable;
  }
  std::ranges::stable_sort(workload.jobs, {},
                           [](const TracedJob& job) { return std::pair(job.submitted, job.id); });
  return workload;
}

}  // namespace muster::schedule
