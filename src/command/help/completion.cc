#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "command/help/help.h"

namespace muster::command {
namespace {

struct Placeholder {
  std::string_view name;
  std::string_view kind;
};

/// What the shell can offer for a value or an operand, by what the help calls it.
constexpr auto kPlaceholders = std::to_array<Placeholder>({
    {"FILE", "files"},
    {"SCRIPT", "files"},
    {"LOG", "files"},
    {"TRACE", "files"},
    {"PATH", "files"},
    {"DIR", "folders"},
    {"PROGRAM", "programs"},
    {"COMMAND", "programs"},
    {"HOST", "hosts"},
    {"NODE", "hosts"},
    {"USER", "users"},
});

std::string_view kind_of(std::string_view placeholders) {
  for (const auto& [name, kind] : kPlaceholders) {
    if (contains(placeholders, name)) return kind;
  }
  return "nothing";
}

std::string candidate(std::string_view word, std::string description) {
  std::ranges::replace(description, '\n', ' ');
  return fmt::format("{}\t{}\n", word, description);
}

/// For a value called "FILE" or "slurm|pbs", or operands called "controller | agent".
std::string offer_for(std::string placeholders) {
  std::string offer = fmt::format("{}\n", kind_of(placeholders));
  std::ranges::replace_if(
      placeholders,
      [](char letter) {
        return contains("|[]", {&letter, 1});
      },
      ' ');
  for (const std::string_view word : words(placeholders)) {
    if (word.front() >= 'a' && word.front() <= 'z' && lower_case(word) == word) {
      offer += candidate(word, "");
    }
  }
  return offer;
}

const Option* option_typed(const Syntax& syntax, std::string_view word) {
  const auto found = std::ranges::find_if(syntax.options, [&](const Option& option) {
    return word == "--" + option.name ||
           (option.letter != 0 && word == fmt::format("-{}", option.letter));
  });
  return found == syntax.options.end() ? nullptr : &*found;
}

bool takes_value(const Option* option) { return option != nullptr && !option->value.empty(); }

/// The usage, without the options and their values, and without the name on its further lines.
std::string operands_of(const Syntax& syntax) {
  const std::vector<std::string_view> own = words(syntax.command);
  std::string operands;
  bool is_value = false;
  for (std::string_view word : words(syntax.usage)) {
    if (word.starts_with('[')) word.remove_prefix(1);
    if (std::exchange(is_value, takes_value(option_typed(syntax, word)))) continue;
    if (!word.starts_with('-') && std::ranges::count(own, word) == 0) {
      operands += fmt::format("{} ", word);
    }
  }
  return operands;
}

std::string offer_options(const Syntax& syntax) {
  std::string offer = "nothing\n";
  for (const Option& option : syntax.options) offer += candidate("--" + option.name, option.help);
  return offer + candidate("--help", "print the help");
}

std::string offer_commands(std::span<const Command> commands) {
  std::string offer = "nothing\n";
  for (const Command& command : commands) {
    if (!command.summary.empty()) offer += candidate(command.name, std::string(command.summary));
  }
  return offer;
}

}  // namespace

Strings words_after(const Syntax& syntax, std::string_view line) {
  // The mark makes a word of the place where the cursor is, and that may be inside quotes.
  Strings typed;
  for (const char* mark : {"_", "_'", "_\""}) {
    if (typed.empty()) typed = shell_words(std::string(line) + mark).value_or(Strings{});
  }
  const std::size_t own = words(syntax.command).size();
  if (typed.size() <= own || typed.back().empty()) return {""};
  typed.back().pop_back();
  return {typed.begin() + static_cast<std::ptrdiff_t>(own), typed.end()};
}

std::string completions(const Syntax& syntax, std::span<const Command> commands,
                        std::string_view line) {
  Strings typed = words_after(syntax, line);
  const std::string current = typed.back();
  typed.pop_back();
  if (!commands.empty()) {
    if (!typed.empty() && typed != Strings{"help"}) return "nothing\n";
    return current.starts_with('-') ? offer_options(syntax) : offer_commands(commands);
  }

  const Option* awaits_value = nullptr;
  bool has_operand = false;
  bool options_have_ended = false;
  for (const std::string& word : typed) {
    if (std::exchange(awaits_value, nullptr) != nullptr) continue;
    if (word == ":" && contains(syntax.usage, "[: ")) {  // Another program follows.
      has_operand = options_have_ended = false;
    } else if (options_have_ended || !word.starts_with('-')) {
      has_operand = true;
      options_have_ended = options_have_ended || syntax.operand_ends_options;
    } else if (word == "--") {
      options_have_ended = true;
    } else if (const Option* option = option_typed(syntax, word); takes_value(option)) {
      awaits_value = option;
    }
  }
  if (awaits_value != nullptr) return offer_for(awaits_value->value);
  if (!options_have_ended && current.starts_with('-')) {
    if (!contains(current, "=")) return offer_options(syntax);
    const Option* option = option_typed(syntax, cut(current, '=').first);
    return offer_for(option != nullptr ? option->value : "");
  }
  if (!has_operand) return offer_for(operands_of(syntax));
  return fmt::format("{}\n", syntax.operand_ends_options ? "files" : kind_of(operands_of(syntax)));
}

}  // namespace muster::command
