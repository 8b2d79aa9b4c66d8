#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "farm/list/command_template.h"
#include "farm/list/needs.h"

namespace muster::farm {

/// Stands for a task in the journal, wherever it is in the list. It comes from the command, and
/// from how many equal commands are before it.
enum class TaskKey : std::uint64_t {};

/// A farm's tasks, every one of them checked. Commands are made only when they are asked for.
class TaskList {
 public:
  /// Each row is a command, a comment, or a #MUSTER line that says what those after it need.
  static Result<TaskList> of_commands(Table lines, const NeedOptions& need_options, Shell shell);

  static Result<TaskList> of_template(const Strings& words, Table values,
                                      const NeedOptions& need_options, Shell shell);

  std::size_t size() const { return table_.size(); }
  Command command_of(TaskId task) const;
  std::string text_of(TaskId task) const;
  std::string place_of(TaskId task) const { return table_.place_of(number(task)); }
  const wire::Needs& needs_of(TaskId task) const { return kinds_[kind_of_[number(task)]]; }
  const std::vector<TaskKey>& keys() const { return keys_; }

  /// Changes if any task does, or their order.
  std::uint64_t digest() const { return digest_; }

  /// The first line that without_typography changes, if there is one.
  const std::string& first_mended() const { return first_mended_; }

 private:
  TaskList(Table table, Shell shell) : table_(std::move(table)), shell_(std::move(shell)) {}
  void add_needs(const wire::Needs& needs, std::map<wire::Needs, std::uint32_t>& known);
  void make_keys();

  Table table_;
  Shell shell_;
  std::optional<CommandTemplate> template_;
  std::vector<wire::Needs> kinds_;
  std::vector<std::uint32_t> kind_of_;
  std::vector<TaskKey> keys_;
  std::uint64_t digest_ = 0;
  std::string first_mended_;
};

}  // namespace muster::farm
