#include "command/help/help.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

namespace muster::command {

std::string help_text(const Syntax& syntax, std::span<const Command> commands) {
  std::string text = fmt::format("Usage: {}{}{}\n\n{}\n", syntax.command,
                                 syntax.usage.empty() ? "" : " ", syntax.usage, syntax.about);
  if (!commands.empty()) text += "\nCommands:\n";
  for (const Command& command : commands) {
    if (!command.summary.empty())
      text += fmt::format("  {:<9} {}\n", command.name, command.summary);
  }
  if (!syntax.options.empty()) text += "\nOptions:\n";
  for (const Option& option : syntax.options) {
    const std::string letter = option.letter != 0 ? fmt::format("-{},", option.letter) : "";
    std::string left = fmt::format("  {:<4}--{} {}", letter, option.name, option.value);
    for (const std::string_view line : split(option.help, '\n')) {
      text += fmt::format("{:<29} {}\n", left, line);
      left.clear();
    }
  }
  if (!syntax.examples.empty()) {
    text += "\nExamples:\n";
    for (const std::string_view line : split(syntax.examples, '\n')) {
      text += fmt::format("  {}\n", line);
    }
  }
  if (!commands.empty()) {
    text += fmt::format("\nFor a command's options: {} COMMAND --help\n", syntax.command);
  }
  return text;
}

void answer_tools(const Syntax& syntax, std::span<const Command> commands,
                  const Strings& arguments) {
  if (arguments.empty()) return;
  const std::string given = arguments.size() > 1 ? arguments[1] : "";
  if (arguments.front() == kAskForManual) {
    fmt::print("{}", manual_page(syntax, commands, given));
  } else if (arguments.front() == kAskForCompletion) {
    fmt::print("{}", completions(syntax, commands, given));
  } else {
    return;
  }
  std::exit(0);
}

}  // namespace muster::command
