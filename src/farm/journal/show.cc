#include "farm/journal/show.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "farm/journal/reading.h"
#include "os/files.h"

namespace muster::farm {
namespace {

void say(const std::string& text) { fmt::print(stderr, "{}", message_line(text)); }

Result<std::vector<bool>> select_tasks(std::string_view which, std::size_t count) {
  if (which == "all" || which == "failed") return std::vector<bool>(count, true);
  const auto numbers = Table::of_range(which);
  if (!numbers) {
    return fail({fmt::format("'{}' names no tasks", which), "--show",
                 "write all, failed, or numbers like 3,10-12"});
  }
  std::vector<bool> selected(count);
  for (std::size_t row = 0; row < numbers->size(); ++row) {
    const std::size_t task = parse_integer<std::size_t>(numbers->cell(row)).value_or(0);
    if (task < 1 || task > count) {
      return fail({.cause = fmt::format("there is no task {}; they are numbered from 1 to {}",
                                        numbers->cell(row), count)});
    }
    selected[task - 1] = true;
  }
  return selected;
}

}  // namespace

Result<int> show_output(const std::string& journal, std::string_view which) {
  const auto file = os::open_file(journal, O_RDONLY);
  if (!file) return fail(file.error());
  const auto index = index_journal(*file, journal);
  if (!index) return fail(index.error());
  if (index->scan.damaged_lines != 0) {
    say(fmt::format("warning: {}:{}: this line of the journal is damaged ({} in all)", journal,
                    index->scan.first_damaged, index->scan.damaged_lines));
  }
  const auto selected = select_tasks(which, index->offsets.size());
  if (!selected) return fail(selected.error());
  const auto output = os::open_file(output_file_of(journal), O_RDONLY);
  if (!output) return fail(output.error());

  int exit_code = 0;
  const bool by_number = which != "all" && which != "failed";
  for (std::size_t i = 0; i < index->offsets.size(); ++i) {
    if (!(*selected)[i]) continue;
    const auto task = task_record_at(*file, index->offsets[i]);
    if (!task && by_number) {
      say(fmt::format("task {} has not finished", i + 1));
      exit_code = 1;
    }
    if (!task || (which == "failed" && task->is_done)) continue;
    if (!task->is_done) {
      say(fmt::format("task {}{} {}: {}", i + 1, task->host.empty() ? "" : " on " + task->host,
                      task->summary, task->command));
    }
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
      const Copied copied = copy_stream(*output, fd == STDOUT_FILENO ? task->out : task->err, fd);
      if (copied == Copied::kWriteFailed) return fail(system_error("cannot write the output"));
      if (copied == Copied::kWhole) continue;
      say(fmt::format("{}: the output of task {} is damaged", output_file_of(journal), i + 1));
      exit_code = 1;
    }
  }
  return exit_code;
}

}  // namespace muster::farm
