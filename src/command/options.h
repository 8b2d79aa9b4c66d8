#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace muster::command {

inline constexpr int kBadUsage = 2;

/// Prints "muster: ..." on stderr, and returns `exit_code`.
int complain(const Error& error, int exit_code = kBadUsage);

/// Takes an option's value, or says what is wrong with it. A flag's value is empty.
using Setter = std::function<Result<void>(std::string_view value)>;

struct Option {
  std::string name;   ///< Without the dashes.
  char letter = 0;    ///< The short form, if there is one.
  std::string value;  ///< What the help calls the value. Empty for a flag.
  std::string help;
  Setter set;
};

inline std::vector<Option> operator+(std::vector<Option> some, const std::vector<Option>& more) {
  some.insert(some.end(), more.begin(), more.end());
  return some;
}

/// One command's options and its help.
struct Syntax {
  std::string command;  ///< "muster run"
  std::string usage;    ///< What follows the command.
  std::string about;
  std::vector<Option> options;
  std::string examples;
  bool operand_ends_options = false;  ///< For commands whose operands are another command.
};

/// Applies the options in `arguments`, and returns the operands. With --help it prints the help
/// and exits. Long options may not be abbreviated, so that adding one never breaks a script.
Result<Strings> parse_options(const Syntax& syntax, const Strings& arguments);

/// Likewise, for a command that takes no operands.
Result<void> parse_only_options(const Syntax& syntax, const Strings& arguments);

/// Undoes a word processor's work on an option: "–n" is "-n", and "—hosts" is "--hosts".
std::string with_plain_dashes(const std::string& argument);

Setter set_flag(bool& target, bool value = true);

template <class Text>
Setter set_text(Text& target) {
  return [&target](std::string_view value) -> Result<void> {
    target = std::string(value);
    return {};
  };
}

/// Stores what `parse` makes of the value.
template <class Target, class Parse>
Setter set_parsed(Target& target, Parse parse) {
  return [&target, parse](std::string_view value) -> Result<void> {
    auto parsed = parse(value);
    if (!parsed) return fail(parsed.error());
    target = std::move(*parsed);
    return {};
  };
}

template <class Count>
Setter set_count(Count& target, std::uint32_t least, std::uint32_t most) {
  return set_parsed(target, [=](std::string_view text) { return parse_count(text, least, most); });
}

}  // namespace muster::command
