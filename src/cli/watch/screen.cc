#include "cli/watch/screen.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "command/session.h"
#include "model/spec_text.h"

namespace muster::cli {
namespace {

struct JobLine {
  const protocol::JobView* view;
  const client::Overview::Waiting* waiting = nullptr;
};

std::string summary_of_nodes(const client::Overview& overview) {
  std::map<std::string, std::size_t> states;
  for (const protocol::NodeView& node : overview.nodes) ++states[node.state];
  Strings parts;
  for (const auto& [state, count] : states) parts.push_back(fmt::format("{} {}", count, state));
  return fmt::format("{}: {}", count_of(overview.nodes.size(), "node"), join(parts, ", "));
}

std::string summary_of_load(const client::Overview& overview) {
  resource::Amounts used;
  resource::Amounts total;
  for (const protocol::NodeView& node : overview.nodes) {
    used += node.used;
    total += node.total;
  }
  std::uint64_t pending = 0;
  for (const auto& queue : overview.queues) pending += queue.pending;
  const auto suspended = std::ranges::count_if(overview.started, [](const protocol::JobView& view) {
    return view.job.state == model::JobState::kSuspended;
  });
  return fmt::format(
      "{} running, {}{} pending   {}/{} cores ({}%){}", std::ssize(overview.started) - suspended,
      suspended == 0 ? "" : fmt::format("{} suspended, ", suspended), pending, used.cpus,
      total.cpus, 100ULL * used.cpus / std::max<std::uint64_t>(total.cpus, 1),
      total.gpus == 0 ? "" : fmt::format("   {}/{} GPUs", used.gpus, total.gpus));
}

/// Only the marks that are in use.
std::string key_to(const Grid& grid, const client::Overview& overview) {
  std::string key = fmt::format("a cell is {}   . free", grid.scale);
  for (const std::string_view entry : {"~ drained", "! down", "_ off", "^ booting"}) {
    if (std::ranges::count(overview.nodes, entry.substr(2), &protocol::NodeView::state) != 0)
      key += fmt::format("   {}", entry);
  }
  return key;
}

Strings cells_of(const JobLine& line, Instant now) {
  const model::Job& job = line.view->job;
  std::string id = format_job_name(job.name);
  std::uint64_t cpus = resources_of(job.attempt()).cpus;
  std::string last = line.view->reason;
  if (line.waiting == nullptr) {
    last = fold_hosts(nodes_of(job.attempt())) + (last.empty() ? "" : ": " + last);
  } else {
    cpus = schedule::shape_of(job.spec()).cpus();
    if (line.waiting->count > 1) id += fmt::format("+{}", line.waiting->count - 1);
  }
  std::string time = line.waiting == nullptr ? format_clock(elapsed(job.attempt(), now)) : "-";
  if (line.waiting != nullptr && line.waiting->expected_start)
    time = "in " + format_clock(std::max(*line.waiting->expected_start - now, 0ms));
  const Duration limit = job.time_limit().value_or(0ms);
  return {id,
          client::name_of(job.user),
          job.spec().name,
          std::string(label(as_shown(job.state))),
          std::to_string(cpus),
          time,
          limit == 0ms ? "-" : format_duration(limit),
          last};
}

Strings draw_jobs(std::span<const JobLine> jobs, const Legend& legend, std::size_t columns,
                  Instant now) {
  std::vector<Strings> rows{
      {"ID", "USER", "NAME", "STATE", "CPUS", "TIME", "LIMIT", "NODES OR REASON"}};
  for (const JobLine& line : jobs) rows.push_back(cells_of(line, now));
  const std::size_t widest = std::max<std::size_t>(12, columns / 7);
  std::vector<std::size_t> widths(rows.front().size() - 1);
  for (const Strings& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      const std::size_t size = printable(row[i]).size();
      widths[i] = std::max(widths[i], i == 0 ? size : std::min(size, widest));
    }
  }

  Strings lines;
  const std::string gap(columns < 100 ? 1 : 2, ' ');
  for (const Strings& row : rows) {
    std::string text;
    for (std::size_t i = 0; i < widths.size(); ++i) text += fitted(row[i], widths[i]) + gap;
    text += row.back();
    if (lines.empty()) {
      lines.push_back(legend.styled(fitted("  " + text, columns), "7"));
      continue;
    }
    const JobLine& line = jobs[lines.size() - 1];
    lines.push_back((line.waiting == nullptr ? legend.cells(line.view->job.id, 1) : " ") +
                    fitted(" " + text, columns - 1));
  }
  return lines;
}

}  // namespace

Strings draw_screen(const client::Overview& overview, const Legend& legend, Viewport& viewport) {
  const std::size_t columns = viewport.columns;
  std::vector<JobLine> jobs;
  const auto list = [&](const protocol::JobView& view, const client::Overview::Waiting* waiting) {
    if (view.job.user == viewport.only.value_or(view.job.user)) jobs.push_back({&view, waiting});
  };
  for (const protocol::JobView& view : overview.started) list(view, nullptr);
  for (const client::Overview::Waiting& waiting : overview.waiting) list(waiting.view, &waiting);

  // The summary, the key, the headings, the last line and one gap.
  constexpr std::size_t kFixedRows = 6;
  constexpr std::size_t kGridRowsOnPaper = 1000;
  const std::size_t free_rows = std::max(viewport.rows.value_or(0), kFixedRows + 2) - kFixedRows;
  const std::size_t grid_rows =
      free_rows - std::clamp<std::size_t>(jobs.size(), 1, free_rows / 2 - free_rows / 8);
  const Grid grid =
      draw_grid(overview, legend, columns, viewport.rows ? grid_rows : kGridRowsOnPaper);

  const std::string clock = columns < 60 ? "" : " " + format_local(overview.now).substr(11);
  Strings lines{
      legend.styled(fitted(summary_of_nodes(overview), columns - clock.size()), "1") + clock,
      fitted(summary_of_load(overview), columns), ""};
  lines.insert(lines.end(), grid.lines.begin(), grid.lines.end());
  lines.push_back(legend.styled(fitted(key_to(grid, overview), columns), "2"));

  fit_list(viewport, jobs.size(), free_rows - grid.lines.size());
  const Strings table =
      draw_jobs(std::span(jobs).subspan(viewport.first_item, viewport.items_shown), legend, columns,
                overview.now);
  lines.insert(lines.end(), table.begin(), table.end());

  finish_screen(lines, jobs.size(),
                overview.left_out == 0 ? "" : fmt::format("{} more wait   ", overview.left_out),
                viewport.only ? "   m all jobs" : "   m my jobs", legend, viewport);
  return lines;
}

void fit_list(Viewport& viewport, std::size_t count, std::size_t room) {
  viewport.items_shown = viewport.rows ? std::min(count, room) : count;
  viewport.first_item = std::min(viewport.first_item, count - viewport.items_shown);
}

void finish_screen(Strings& lines, std::size_t count, std::string_view note, std::string_view keys,
                   const Legend& legend, const Viewport& viewport) {
  const std::size_t columns = viewport.columns;
  std::string last;
  if (viewport.items_shown < count) {
    last = fmt::format("{}-{} of {}   ", viewport.first_item + 1,
                       viewport.first_item + viewport.items_shown, count);
  }
  last += note;
  if (viewport.rows) {
    lines.resize(*viewport.rows - 1);
    last += fmt::format("q quit   space refresh   j/k scroll{}", keys);
  }
  if (!viewport.trouble.empty()) {
    lines.push_back(legend.styled(fitted(viewport.trouble, columns), "1;31"));
  } else if (!last.empty()) {
    lines.push_back(legend.styled(fitted(last, columns), "2"));
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
}

}  // namespace muster::cli
