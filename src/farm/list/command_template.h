#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "farm/list/shell_line.h"
#include "farm/list/table.h"

namespace muster::farm {

struct Command {
  Strings arguments;
  Environment variables;
};

/// Text with placeholders: {}, {NAME} or {2}, each perhaps with one of . / // /. before the closing
/// brace, and {#}.
class TemplateText {
 public:
  struct Placeholder {
    std::optional<std::size_t> column;  ///< Nothing for the task's number.
    std::string part;                   ///< Which part of a path.
    std::string value_in(const Table& table, std::size_t row) const;
  };
  using Piece = std::variant<std::string, Placeholder>;

  static Result<TemplateText> parse(std::string_view text, const Strings& columns);

  std::string filled(const Table& table, std::size_t row) const;
  bool has_placeholder() const;

  std::vector<Piece> pieces;
};

/// Makes a command of each row. A value is never part of the text that a shell reads: in a script,
/// a placeholder becomes a variable.
class CommandTemplate {
 public:
  /// One word is a line, which may need a shell. Several are a program and its arguments. With no
  /// placeholder, the value is added at the end.
  static Result<CommandTemplate> parse(const Strings& words, const Strings& columns,
                                       const Shell& shell);

  Command command_for(const Table& table, std::size_t row) const;

  /// The command for a person to read, with the values in their places.
  std::string text_for(const Table& table, std::size_t row) const;

  /// Refuses a value that the command would hand to a shell as code, as `eval` and `ssh` do.
  Result<void> check(const Table& table, std::size_t row) const;

 private:
  void hide_values_from(TemplateText& script);

  std::vector<TemplateText> shown_;
  bool is_one_line_ = false;
  std::vector<TemplateText> arguments_;
  std::vector<TemplateText::Placeholder> variables_;
  std::string rereader_;  ///< What in the command reads its arguments as code, if anything.
};

}  // namespace muster::farm
