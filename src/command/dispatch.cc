#include "command/dispatch.h"

#include <fmt/core.h>

#include <algorithm>

#include "command/help/help.h"

namespace muster::command {
namespace {

const Command* find_command(std::span<const Command> commands, std::string_view name) {
  const auto found = std::ranges::find(commands, name, &Command::name);
  return found == commands.end() ? nullptr : &*found;
}

Error unknown_command(const Syntax& group, std::span<const Command> commands,
                      const std::string& typed) {
  Strings names;
  for (const Command& command : commands) {
    if (!command.summary.empty()) names.emplace_back(command.name);
  }
  const std::string plain = lower_case(typed);
  const auto is_begun = [&](const std::string& name) { return name.starts_with(plain); };
  auto meant = std::ranges::count_if(names, is_begun) == 1 ? *std::ranges::find_if(names, is_begun)
                                                           : closest(plain, names);
  // For these words, the nearest command's name would do the opposite.
  if (plain == "undrain" && meant == "drain") meant = "resume";
  if (plain == "unhold" && meant == "hold") meant = "release";
  return {.cause = fmt::format("there is no command '{} {}'", group.command, typed),
          .remedy = meant ? fmt::format("did you mean '{}'?", *meant)
                          : fmt::format("see {} --help", group.command)};
}

}  // namespace

int dispatch(const Syntax& group, std::span<const Command> commands, const Strings& arguments) {
  if (arguments.empty()) {
    fmt::print(stderr, "{}", help_text(group, commands));
    return kBadUsage;
  }
  const std::string name = with_plain_dashes(arguments.front());
  Strings rest(arguments.begin() + 1, arguments.end());
  if (name == "help" && !rest.empty()) {
    rest.emplace_back("--help");
    return dispatch(group, commands, rest);
  }
  if (name == "--help" || name == "-h" || name == "help") {
    fmt::print("{}", help_text(group, commands));
    return 0;
  }
  if (name == kAskForCompletion && !rest.empty()) {
    const Strings typed = words_after(group, rest.front());
    const Command* command = typed.size() > 1 ? find_command(commands, typed.front()) : nullptr;
    if (command != nullptr && !command->summary.empty()) return command->perform(arguments);
  }
  answer_tools(group, commands, arguments);

  const Command* command = find_command(commands, name);
  if (command == nullptr) return complain(unknown_command(group, commands, name));
  if (rest.size() == 1 && rest.front() == kAskForManual) rest.emplace_back(command->summary);
  return command->perform(rest);
}

}  // namespace muster::command
