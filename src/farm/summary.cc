#include "farm/summary.h"

#include <fmt/core.h>

#include "base/host_list.h"

namespace muster::farm {

int Summary::exit_code() const {
  if (stopped) return stopped->exit_code;
  return counts.failed == 0 ? 0 : 1;
}

std::string Summary::text() const {
  if (counts.tasks == 0) return message_line("the list has no tasks");
  if (journal.done == counts.tasks) {
    return message_line(fmt::format("{0} of {1} done already, by {2}; --fresh starts over",
                                    counts.done, count_of(counts.tasks, "task"),
                                    journal.files->path));
  }
  std::string text = failures.render(tasks);
  if (counts.failed != 0) {
    text += message_line("to see their output: muster farm --show failed --journal " +
                         shell_quote(journal.files->path));
  }
  if (stopped) text += verdict::render(stopped->verdict);

  std::string line = fmt::format("{} of {} done", counts.done, count_of(counts.tasks, "task"));
  if (counts.failed != 0) line += fmt::format(", {} failed", counts.failed);
  if (counts.left() != 0) line += fmt::format(", {} unfinished", counts.left());
  line += fmt::format(", in {} on {}", format_roughly(time), count_of(hosts.size(), "host"));
  if (!set_aside.empty()) line += "; set aside: " + fold_hosts(set_aside);
  if (counts.done != counts.tasks) line += "; the same command runs the rest";
  return text + message_line(line);
}

Json Summary::json() const {
  return Json::Object{
      {"tasks", counts.tasks},
      {"done", counts.done},
      {"done_before", journal.done},
      {"failed", counts.failed},
      {"unfinished", counts.left()},
      {"failures", failures.to_json()},
      {"stopped", stopped ? Json(verdict::to_json(stopped->verdict)) : Json()},
      {"hosts", hosts},
      {"set_aside", set_aside},
      {"journal", journal.files->path},
      {"exit_code", exit_code()},
  };
}

}  // namespace muster::farm
