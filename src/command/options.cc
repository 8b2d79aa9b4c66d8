#include "command/options.h"

#include <fmt/core.h>
#include <getopt.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "command/help/help.h"
#include "os/process.h"

namespace muster::command {
namespace {

constexpr int kFirstLongCode = 256;  // Above every letter.
constexpr int kOperand = 1;          // What getopt returns for one, in the mode that keeps order.

Error unknown_option(const Syntax& syntax, std::string_view typed) {
  typed = cut(typed, '=').first;
  Strings names;
  for (const Option& option : syntax.options) names.push_back("--" + option.name);
  // What the users of other launchers type.
  constexpr auto kHabits = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"np", "--ranks"},
       {"ppn", "--per-host"},
       {"nproc_per_node", "--per-host"},
       {"nproc-per-node", "--per-host"},
       {"machinefile", "--hostfile"},
       {"host", "--hosts"},
       {"workdir", "--wdir"},
       {"wdir", "--workdir"},
       {"memory", "--mem"},
       {"mem", "--memory"},
       {"time", "--time-limit"},
       {"time-limit", "--time"}});
  const std::string_view bare = typed.substr(std::min(typed.find_first_not_of('-'), typed.size()));
  auto meant = closest(bare.size() > 1 ? fmt::format("--{}", bare) : std::string(typed), names);
  for (const auto& [habit, ours] : kHabits) {
    if (bare == habit && std::ranges::count(names, ours) != 0) meant = ours;
  }
  return {.cause = fmt::format("{} has no option {}", syntax.command, typed),
          .remedy = meant ? fmt::format("did you mean {}?", *meant)
                          : fmt::format("see {} --help", syntax.command)};
}

/// getopt would take mpirun's "-hostfile" for -h, and "-np" for -n with a value.
bool is_long_with_one_dash(const Syntax& syntax, std::string_view word) {
  if (word.size() < 3 || word[0] != '-' || word[1] == '-') return false;
  const std::string_view name = cut(word.substr(1), '=').first;
  return (name.starts_with('h') && name != "help") || name == "np" ||
         std::ranges::count(syntax.options, name, &Option::name) != 0;
}

/// The tables that getopt_long reads.
struct Tables {
  std::string letters = "-:h";
  std::vector<option> names{{"help", no_argument, nullptr, 'h'}};

  explicit Tables(const std::vector<Option>& options) {
    int code = kFirstLongCode;
    for (const Option& known : options) {
      const bool is_flag = known.value.empty();
      if (known.letter != 0) letters += fmt::format("{}{}", known.letter, is_flag ? "" : ":");
      names.push_back(
          {known.name.c_str(), is_flag ? no_argument : required_argument, nullptr, code++});
    }
    names.push_back({});
  }
};

}  // namespace

int complain(const Error& error, int exit_code) {
  fmt::print(stderr, "muster: {}\n", error.text());
  return exit_code;
}

std::string with_plain_dashes(const std::string& argument) {
  const std::string plain = as_plain_text(argument);
  if (plain == argument || !plain.starts_with('-')) return argument;
  const auto [typed, value] = cut(argument, '=');
  std::string name = as_plain_text(typed);
  name.erase(0, name.find_first_not_of('-'));
  const bool is_long = name.size() > 1 && std::isalpha(static_cast<unsigned char>(name[1])) != 0;
  return fmt::format("{}{}{}{}", is_long ? "--" : "-", name, contains(argument, "=") ? "=" : "",
                     value);
}

Result<Strings> parse_options(const Syntax& syntax, const Strings& arguments) {
  answer_tools(syntax, {}, arguments);
  const Tables tables(syntax.options);
  Strings line{syntax.command};
  line.insert(line.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv = os::argv_of(line);

  Strings operands;
  optind = 0;  // Makes getopt forget any earlier command line.
  for (std::size_t at = 1; at < line.size(); at = static_cast<std::size_t>(optind)) {
    if (const std::string plain = with_plain_dashes(line[at]); plain != line[at]) {
      line[at] = plain;
      argv[at] = line[at].data();
    }
    if (is_long_with_one_dash(syntax, line[at])) return fail(unknown_option(syntax, line[at]));
    const int code = getopt_long(static_cast<int>(line.size()), argv.data(), tables.letters.c_str(),
                                 tables.names.data(), nullptr);
    if (code == kOperand) operands.emplace_back(optarg);
    if (code == -1 || (code == kOperand && syntax.operand_ends_options)) {
      operands.insert(operands.end(), line.begin() + optind, line.end());
      break;
    }
    if (code == kOperand) continue;
    if (code == 'h') {
      fmt::print("{}", help_text(syntax, {}));
      std::exit(0);
    }
    if (code == '?') return fail(unknown_option(syntax, line[at]));
    if (code == ':') return fail({.cause = fmt::format("{} needs a value", line[at])});

    const bool is_long = code >= kFirstLongCode;
    const Option& known = is_long ? syntax.options[static_cast<std::size_t>(code - kFirstLongCode)]
                                  : *std::ranges::find(syntax.options, code, &Option::letter);
    const std::string name = is_long ? "--" + known.name : fmt::format("-{}", known.letter);
    if (is_long && cut(line[at], '=').first != name) return fail(unknown_option(syntax, line[at]));
    if (auto applied = known.set(known.value.empty() ? "" : optarg); !applied) {
      if (applied.error().place.empty()) applied.error().place = name;
      return fail(applied.error());
    }
  }
  return operands;
}

Result<void> parse_only_options(const Syntax& syntax, const Strings& arguments) {
  const auto operands = parse_options(syntax, arguments);
  if (!operands) return fail(operands.error());
  if (operands->empty()) return {};
  return fail({.cause = fmt::format("{} takes no operands, such as '{}'", syntax.command,
                                    operands->front()),
               .remedy = fmt::format("see {} --help", syntax.command)});
}

Setter set_flag(bool& target, bool value) {
  return [&target, value](std::string_view) -> Result<void> {
    target = value;
    return {};
  };
}

}  // namespace muster::command
