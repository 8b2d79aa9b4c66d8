#include "cli/watch/job_screen.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/host_list.h"
#include "client/job_text.h"
#include "model/usage_advice.h"

namespace muster::cli {
namespace {

using client::Rates;

constexpr std::string_view kLevels = "_.:-=+*#";
constexpr std::size_t kChartIndent = 37;

struct Chart {
  std::string_view title;
  double Rates::*value = nullptr;
  double given = 0;  ///< With none, the highest value fills the chart.
  std::string (*text)(double) = nullptr;
};

std::string count_text(double count) { return fmt::format("{:.1f}", count); }
std::string bytes_text(double bytes) { return format_bytes(static_cast<std::uint64_t>(bytes)); }
std::string rate_text(double bytes) { return bytes < 1 ? "0" : bytes_text(bytes) + "/s"; }

/// Where there is no room for all, the latest are drawn.
std::string draw_chart(const Chart& chart, std::span<const Rates> rates, bool is_live,
                       std::size_t columns) {
  const double most = (*std::ranges::max_element(rates, {}, chart.value)).*chart.value;
  std::string figure =
      is_live ? chart.text(rates.back().*chart.value) : "up to " + chart.text(most);
  if (chart.given != 0)
    figure += " of " +
              (chart.text == count_text ? fmt::format("{}", chart.given) : chart.text(chart.given));
  std::string line = fitted(fmt::format("{:<8}{}", chart.title, figure), kChartIndent + 1);
  const double top = chart.given != 0 ? chart.given : most;
  for (const Rates& point :
       rates.last(std::min(rates.size(), columns - std::min(columns, line.size())))) {
    const double share = top == 0 ? 0 : std::min(point.*chart.value / top, 1.0);
    line += kLevels[static_cast<std::size_t>(std::lround(share * (kLevels.size() - 1)))];
  }
  return line;
}

Strings draw_charts(const client::ProfiledJob& profiled, std::size_t columns) {
  const model::Attempt& attempt = profiled.job.attempt();
  const std::vector<Rates> rates = client::rates_of(profiled.profile.series);
  if (rates.empty()) {
    return {is_over(profiled.job.state) ? "it ended before it was sampled"
                                        : "it has not been sampled yet"};
  }
  const resource::Amounts given = resources_of(attempt);
  const auto real = [](std::uint64_t amount) { return static_cast<double>(amount); };
  std::vector<Chart> charts{
      {"CPUs", &Rates::cpus, real(given.cpus), count_text},
      {"memory", &Rates::memory_bytes, real(given.memory_mib * kMiB), bytes_text},
      {"read", &Rates::read_bytes, 0, rate_text},
      {"written", &Rates::written_bytes, 0, rate_text}};
  if (attempt.usage.gpu_time)
    charts.insert(charts.begin() + 1, {"GPUs", &Rates::gpus, real(given.gpus), count_text});
  Strings lines;
  for (const Chart& chart : charts)
    lines.push_back(draw_chart(chart, rates, attempt.sampled.has_value(), columns));
  lines.push_back(fmt::format("{:{}} a mark is {}, and {} is none to all", "", kChartIndent,
                              format_duration(profiled.profile.series.interval()), kLevels));
  return lines;
}

std::string percent_text(std::optional<std::uint32_t> percent) {
  return percent ? fmt::format("{}%", *percent) : "-";
}

Strings task_cells(const model::TaskUsage& task, bool is_live, bool has_gpus) {
  const auto& [step, world, rank] = task.name;
  Strings cells{step ? std::to_string(*step) : "-",
                rank ? std::to_string(*rank) : "script",
                task.node,
                task.program,
                format_clock(task.usage.cpu_time),
                format_bytes(task.usage.peak_memory_bytes)};
  if (!is_live) {
    cells.insert(cells.end(),
                 {format_bytes(task.usage.read_bytes), format_bytes(task.usage.written_bytes)});
    return cells;
  }
  cells.insert(cells.begin() + 4,
               {percent_text(task.cpu_percent), format_bytes(task.memory_bytes)});
  cells.insert(cells.end(), {rate_text(static_cast<double>(task.read_bytes_a_second)),
                             rate_text(static_cast<double>(task.written_bytes_a_second))});
  if (has_gpus)
    cells.insert(cells.begin() + 6,
                 {percent_text(task.gpu_percent), format_bytes(task.gpu_memory_bytes)});
  return cells;
}

/// The headings come first.
Strings draw_tasks(const client::ProfiledJob& profiled) {
  const bool is_live = profiled.job.attempt().sampled.has_value();
  const bool has_gpus = !profiled.profile.gpus.empty();
  std::vector<Strings> rows{
      {"STEP", "RANK", "NODE", "PROGRAM", "CPU-TIME", "PEAK", "READ", "WRITTEN"}};
  if (is_live) rows[0].insert(rows[0].begin() + 4, {"CPU", "MEMORY"});
  if (is_live && has_gpus) rows[0].insert(rows[0].begin() + 6, {"GPU", "GPU-MEMORY"});
  for (const model::TaskUsage& task : profiled.profile.tasks)
    rows.push_back(task_cells(task, is_live, has_gpus));
  Strings lines(rows.size());
  for (std::size_t column = 0; column < rows[0].size(); ++column) {
    std::size_t width = 0;
    for (const Strings& row : rows) width = std::max(width, row[column].size());
    for (std::size_t i = 0; i < rows.size(); ++i) lines[i] += fitted(rows[i][column], width) + " ";
  }
  for (const model::GpuUsage& gpu : profiled.profile.gpus) {
    lines.push_back(fmt::format("GPU {} on {}: {} busy, {} of {}", gpu.id, gpu.node,
                                percent_text(gpu.percent), format_bytes(gpu.memory_bytes),
                                format_bytes(gpu.total_memory_bytes)));
  }
  return lines;
}

}  // namespace

Strings draw_job_screen(const client::ProfiledJob& profiled, Instant now, const Legend& legend,
                        Viewport& viewport) {
  const model::Job& job = profiled.job;
  const std::size_t columns = viewport.columns;
  std::string title = client::headline(job, "");
  if (job.attempt().started) title += " on " + fold_hosts(nodes_of(job.attempt()));
  Strings lines{title, usage_line(job, now), ""};
  if (!lines[1].empty()) lines[1].insert(0, "it ");
  if (job.attempt().started)
    std::ranges::move(draw_charts(profiled, columns), std::back_inserter(lines));
  for (std::string& line : lines) line = fitted(line, columns);
  lines[0] = legend.styled(lines[0], "1");

  const Strings table = draw_tasks(profiled);
  const std::size_t fixed_rows = lines.size() + 3;  // With a gap, the headings and the last line.
  fit_list(viewport, table.size() - 1,
           std::max(viewport.rows.value_or(0), fixed_rows) - fixed_rows);
  if (table.size() > 1)
    lines.insert(lines.end(), {"", legend.styled(fitted(table[0], columns), "7")});
  for (const std::string& line :
       std::span(table).subspan(1 + viewport.first_item, viewport.items_shown))
    lines.push_back(fitted(line, columns));

  std::string note;
  if (const std::uint32_t left_out = profiled.profile.tasks_left_out; left_out != 0)
    note = fmt::format("{} between these left out   ", count_of(left_out, "task"));
  if (const auto sampled = job.attempt().sampled; sampled && now - *sampled > 5s)
    note += fmt::format("sampled {} ago   ",
                        format_duration(std::chrono::floor<std::chrono::seconds>(now - *sampled)));
  finish_screen(lines, table.size() - 1, note, "", legend, viewport);
  return lines;
}

}  // namespace muster::cli
