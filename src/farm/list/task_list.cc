#include "farm/list/task_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace muster::farm {
namespace {

constexpr std::string_view kDirective = "#MUSTER";

Error placed(Error error, std::string place) {
  error.place = std::move(place);
  return error;
}

}  // namespace

Result<TaskList> TaskList::of_commands(Table lines, const NeedOptions& need_options, Shell shell) {
  wire::Needs usual;
  for (const auto& [name, value] : need_options) {
    const auto set = set_need(usual, name, value);
    if (!set) return fail(placed(set.error(), "--" + name));
  }
  TaskList list(std::move(lines), std::move(shell));
  Table& table = list.table_;
  std::map<wire::Needs, std::uint32_t> known;
  Result<wire::Needs> needs = usual;
  table.filter([&](std::size_t row) {
    if (!needs) return false;
    const std::string mended = without_typography(table.cell(row));
    const std::string_view line = trim(mended);
    if (line.starts_with(kDirective) && words(line).front() == kDirective) {
      needs = parse_needs(line.substr(kDirective.size()), usual);
      if (!needs) needs.error().place = table.place_of(row);
    }
    if (line.empty() || line.starts_with('#')) return false;
    // A continued line would run as two tasks, the first without its last arguments.
    if ((line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1 &&
        !table.cell(row).ends_with(' ')) {
      needs = fail(
          {"this line ends in a backslash", table.place_of(row), "write each task on one line"});
      return false;
    }
    if (list.first_mended_.empty() && mended != table.cell(row)) {
      list.first_mended_ = table.place_of(row);
    }
    list.add_needs(*needs, known);
    return true;
  });
  if (!needs) return fail(needs.error());
  list.make_keys();
  return list;
}

Result<TaskList> TaskList::of_template(const Strings& words, Table values,
                                       const NeedOptions& need_options, Shell shell) {
  TaskList list(std::move(values), std::move(shell));
  const Table& table = list.table_;
  auto command = CommandTemplate::parse(words, table.columns(), list.shell_);
  if (!command) return fail(command.error());
  list.template_ = std::move(*command);

  wire::Needs usual;
  std::map<std::string, TemplateText> by_row;
  for (const auto& [name, value] : need_options) {
    auto pattern = TemplateText::parse(value, table.columns());
    if (!pattern) return fail(placed(pattern.error(), "--" + name));
    if (pattern->has_placeholder()) {
      by_row[name] = std::move(*pattern);
    } else if (const auto set = set_need(usual, name, value); !set) {
      return fail(placed(set.error(), "--" + name));
    }
  }
  std::map<wire::Needs, std::uint32_t> known;
  for (std::size_t row = 0; row < table.size(); ++row) {
    if (const auto safe = list.template_->check(table, row); !safe) return fail(safe.error());
    wire::Needs needs = usual;
    for (const auto& [name, pattern] : by_row) {
      const std::string value = pattern.filled(table, row);
      const auto set = value.empty() ? Result<void>() : set_need(needs, name, value);
      if (!set)
        return fail(placed(set.error(), fmt::format("{}: --{}", table.place_of(row), name)));
    }
    list.add_needs(needs, known);
  }
  list.make_keys();
  return list;
}

void TaskList::add_needs(const wire::Needs& needs, std::map<wire::Needs, std::uint32_t>& known) {
  const auto [kind, is_new] = known.try_emplace(needs, kinds_.size());
  if (is_new) kinds_.push_back(needs);
  kind_of_.push_back(kind->second);
}

void TaskList::make_keys() {
  keys_.reserve(size());
  digest_ = stable_hash("");
  for (std::size_t row = 0; row < size(); ++row) {
    const std::string text = text_of(id_at<TaskId>(row));
    keys_.push_back(TaskKey{stable_hash(text)});
    digest_ = stable_hash("\n", stable_hash(text, digest_));
  }
  std::vector<std::uint32_t> order(size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [this](std::uint32_t row) { return keys_[row]; });
  std::optional<TaskKey> previous;
  std::size_t repeats = 0;
  for (const std::uint32_t row : order) {
    TaskKey& key = keys_[row];
    repeats = std::exchange(previous, key) == key ? repeats + 1 : 0;
    if (repeats != 0) key = TaskKey{stable_hash(fmt::format("\n{}", repeats), number(key))};
  }
}

Command TaskList::command_of(TaskId task) const {
  if (template_) return template_->command_for(table_, number(task));
  return {shell_.command_for(text_of(task))};
}

std::string TaskList::text_of(TaskId task) const {
  if (template_) return template_->text_for(table_, number(task));
  const std::string mended = without_typography(table_.cell(number(task)));
  const std::string_view line = trim(mended);
  return line.ends_with('\\') ? mended : std::string(line);  // It may be guarding a space.
}

}  // namespace muster::farm
