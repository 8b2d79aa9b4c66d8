#include "farm/list/command_template.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/overloaded.h"

namespace muster::farm {
namespace {

using Placeholder = TemplateText::Placeholder;

constexpr std::string_view kShells = " sh bash dash ash ksh mksh zsh ";

/// These commands give their arguments to a shell, or evaluate them, where quoting is no
/// protection. The second list holds common words, which count only as the name of a command.
constexpr std::string_view kRereaders = " csh tcsh ssh rsh runuser --wrap ";
constexpr std::string_view kRereadingCommands =
    " eval fish su sg watch parallel flock script trap let declare typeset local ";

/// These take code after -c or -e, and awk as its first word.
constexpr std::string_view kInterpreters =
    " python pypy perl ruby Rscript julia node octave gnuplot ";
constexpr std::string_view kAwks = " awk gawk mawk ";

/// Words that a command's name may follow.
constexpr std::string_view kPrefixes =
    " ! { if then elif else while until do time command builtin exec env nice nohup sudo ";

bool is_among(std::string_view list, std::string_view word) {
  return !word.empty() && !contains(word, " ") && contains(list, fmt::format(" {} ", word));
}

bool is_name(std::string_view text) {
  return std::ranges::all_of(
      text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; });
}

std::string variable_name(std::size_t index) { return fmt::format("MUSTER_VALUE_{}", index + 1); }

Error unknown_placeholder(std::string_view inside, std::string_view name, const Strings& columns) {
  const auto meant = closest(name, columns);
  return {.cause = columns.empty() ? fmt::format("{{{}}} is not a placeholder", inside)
                                   : fmt::format("{{{}}} names none of the columns, which are {}",
                                                 inside, join(columns, ", ")),
          .remedy = meant
                        ? fmt::format("did you mean {{{}}}?", *meant)
                        : fmt::format("{}write {{{{{}}}}} for the braces themselves",
                                      columns.empty() ? "use {} for the value, or " : "", inside)};
}

/// Nothing if these braces are the command's own, as in awk or JSON.
Result<std::optional<Placeholder>> read_placeholder(std::string_view inside,
                                                    const Strings& columns) {
  if (inside == "#") return Placeholder{};
  std::string_view name = inside;
  for (const std::string_view part : {"//", "/.", "/", "."}) {
    if (name.size() == inside.size() && name.ends_with(part) &&
        std::ranges::count(columns, name) == 0) {
      name.remove_suffix(part.size());
    }
  }
  const std::string part(inside.substr(name.size()));
  if (name.empty() && columns.size() <= 1) return Placeholder{0, part};
  if (name.empty()) {
    return fail({.cause = fmt::format("{{{}}} does not say which column", inside),
                 .remedy = fmt::format("name one of {}", join(columns, ", "))});
  }
  for (const bool exactly : {true, false}) {
    const auto matches = [&](const std::string& column) {
      return exactly ? column == name : lower_case(column) == lower_case(name);
    };
    const auto count = std::ranges::count_if(columns, matches);
    if (count == 0) continue;
    if (count > 1) {
      return fail({.cause = fmt::format("{} columns are named {}", count, name),
                   .remedy = "rename one, or use its number, as in {2}"});
    }
    const auto index = std::ranges::find_if(columns, matches) - columns.begin();
    return Placeholder{static_cast<std::size_t>(index), part};
  }
  const std::size_t position = parse_integer<std::size_t>(name).value_or(0);
  if (position >= 1 && position <= std::max<std::size_t>(columns.size(), 1)) {
    return Placeholder{position - 1, part};
  }
  if (is_name(name)) return fail(unknown_placeholder(inside, name, columns));
  return std::nullopt;
}

/// Whether `rest`, which follows a brace, is a placeholder that lacks its closing brace.
bool is_left_open(std::string_view rest, const Strings& columns) {
  const std::string_view word = rest.substr(0, rest.find_first_of(" {./"));
  const bool is_closed = rest.find('}') < rest.find('{');
  return !is_closed && (rest.empty() || (!word.empty() && std::ranges::count(columns, word) != 0));
}

/// The position of the script, if these words run one with `sh -c` or the like.
std::optional<std::size_t> find_script(const Strings& words) {
  bool follows_shell = false;
  bool follows_flag = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const bool is_option = word.starts_with('-') || word.starts_with('+');
    const bool is_options_value = i > 0 && words[i - 1].size() <= 5 &&
                                  words[i - 1].starts_with('-') && words[i - 1].ends_with('o');
    if (follows_flag && !is_option && !is_options_value) return i;
    follows_flag = follows_flag ||
                   (follows_shell && is_option && !word.starts_with("--") && contains(word, "c"));
    follows_shell =
        (follows_shell && (is_option || is_options_value)) || is_among(kShells, base_name(word));
  }
  return std::nullopt;
}

/// The word of one simple command that has its arguments read as code, if any does.
std::string rereader_among(const std::vector<std::string_view>& command) {
  bool may_be_name = true;
  for (const std::string_view word : command) {
    const std::string_view name = base_name(cut(word, '=').first);
    if (is_among(kRereaders, name) || (may_be_name && is_among(kRereadingCommands, word))) {
      return std::string(name);
    }
    may_be_name = may_be_name && (is_among(kPrefixes, word) || contains(word, "="));
  }
  return "";
}

std::string rereader_in_script(std::string_view script) {
  // In arithmetic, bash runs whatever command a value has hidden in an array's index.
  for (const std::string_view arithmetic : {"((", "$[", "[{"}) {
    if (contains(script, arithmetic)) return std::string(arithmetic);
  }
  if (contains(script, "${") && contains(script, ":{")) return "${";
  std::string lines(script);
  std::ranges::replace_if(
      lines,
      [](char c) {
        return contains("|&;()`", {&c, 1});
      },
      '\n');
  std::erase_if(lines, [](char c) { return c == '\'' || c == '"' || c == '\\'; });
  for (const std::string_view line : split(lines, '\n')) {
    const auto command = words(line);
    if (std::string found = rereader_among(command); !found.empty()) return found;
    for (std::size_t i = 0; i < command.size(); ++i) {
      const std::string_view word = base_name(command[i]);
      const bool runs_file =
          i + 1 < command.size() && !contains("-<>", command[i + 1].substr(0, 1));
      if ((is_among(kShells, word) && !runs_file) ||
          (is_among(" -eq -ne -lt -le -gt -ge ", word) && contains(script, "[[")) ||
          (word == "-v" && i > 0 && is_among(" [[ [ test printf ", command[i - 1]))) {
        return std::string(word);
      }
    }
  }
  return "";
}

/// The interpreter that these words give code with a placeholder in it, if they do.
std::string interpreter_of_values(const Strings& words, const Strings& columns) {
  std::string interpreter;
  bool is_code = false;
  for (const std::string& word : words) {
    const auto pattern = TemplateText::parse(word, columns);
    if (is_code && pattern && pattern->has_placeholder()) return interpreter;
    const std::string_view name = base_name(word);
    const bool is_awk = is_among(kAwks, name);
    if (is_awk || is_among(kInterpreters, name.substr(0, name.find_first_of("0123456789")))) {
      interpreter = name;
      is_code = is_awk;
    } else if (word.starts_with('-') && !interpreter.empty()) {
      is_code = word == "--eval" || (!word.starts_with("--") && word.size() <= 4 &&
                                     contains("ceE", word.substr(word.size() - 1)));
    } else {
      // What follows the code, or the name of a script, is only its arguments.
      interpreter.clear();
      is_code = false;
    }
  }
  return "";
}

/// Follows a script's quotes, to know whether a variable would be expanded where it stands.
class Quoting {
 public:
  void read(std::string_view text) {
    for (std::size_t i = 0; i < text.size(); ++i) {
      const char c = text[i];
      if (!open_.empty() && c == open_.back()) {
        open_.pop_back();
      } else if (is_single()) {
        continue;
      } else if (c == '\\') {
        ++i;
      } else if (c == '(' && (!open_.ends_with('"') || (i > 0 && text[i - 1] == '$'))) {
        open_ += ')';
      } else if (c == '"' || c == '`' || (c == '\'' && !open_.ends_with('"'))) {
        open_ += c;
      }
    }
  }

  bool is_single() const { return open_.ends_with('\''); }

 private:
  std::string open_;  ///< What closes each, innermost last.
};

}  // namespace

std::string Placeholder::value_in(const Table& table, std::size_t row) const {
  if (!column) return std::to_string(row + 1);
  std::string_view value = table.cell(row, *column);
  const std::string_view name = base_name(value);
  if (part == "//") {
    if (name.size() == value.size()) return ".";
    return std::string(value.substr(0, std::max<std::size_t>(value.size() - name.size() - 1, 1)));
  }
  if (part.starts_with('/')) value = name;
  if (const std::size_t dot = name.rfind('.');
      part.ends_with('.') && dot != std::string_view::npos && dot > 0) {
    value.remove_suffix(name.size() - dot);
  }
  return std::string(value);
}

Result<TemplateText> TemplateText::parse(std::string_view text, const Strings& columns) {
  TemplateText pattern;
  std::string literal;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '{' || (at > 0 && text[at - 1] == '$')) {
      literal += text[at];
      continue;
    }
    const std::string_view rest = text.substr(at + 1);
    const std::size_t close = rest.find('}');
    const std::string_view inside = rest.substr(0, close);
    if (inside.rfind('{') == 0 && rest.substr(inside.size()).starts_with("}}")) {
      literal += rest.substr(0, close + 1);
      at += close + 2;
      continue;
    }
    Result<std::optional<Placeholder>> found = std::nullopt;
    if (is_left_open(rest, columns)) {
      found = fail({.cause = "this brace is never closed", .remedy = "add a }"});
    } else if (close != std::string_view::npos && !contains(inside, "{")) {
      found = read_placeholder(inside, columns);
    }
    if (!found) {
      found.error().place = fmt::format("at character {} of '{}'", at + 1, text);
      return fail(found.error());
    }
    if (!*found) {
      literal += '{';
      continue;
    }
    pattern.pieces.emplace_back(std::exchange(literal, {}));
    pattern.pieces.emplace_back(std::move(**found));
    at += close + 1;
  }
  pattern.pieces.emplace_back(std::move(literal));
  return pattern;
}

std::string TemplateText::filled(const Table& table, std::size_t row) const {
  std::string text;
  for (const Piece& piece : pieces) {
    std::visit(Overloaded{[&](const std::string& literal) { text += literal; },
                          [&](const Placeholder& value) { text += value.value_in(table, row); }},
               piece);
  }
  return text;
}

bool TemplateText::has_placeholder() const {
  return std::ranges::any_of(pieces, [](const Piece& piece) { return piece.index() != 0; });
}

Result<CommandTemplate> CommandTemplate::parse(const Strings& words, const Strings& columns,
                                               const Shell& shell) {
  CommandTemplate made;
  for (const std::string& word : words) {
    auto pattern = TemplateText::parse(word, columns);
    if (!pattern) return fail(pattern.error());
    made.shown_.push_back(std::move(*pattern));
  }
  if (std::ranges::none_of(made.shown_, &TemplateText::has_placeholder)) {
    if (columns.size() > 1) {
      return fail({.cause = "the command uses none of the columns",
                   .remedy = fmt::format("put in a placeholder, such as {{{}}}", columns.front())});
    }
    Strings longer = words;
    words.size() == 1 ? longer.front() += " {}" : longer.emplace_back("{}");
    return parse(longer, columns, shell);
  }

  Strings arguments = words;
  made.is_one_line_ = words.size() == 1;
  if (made.is_one_line_) {
    std::string masked;  // The line without its placeholders, whose braces are no shell syntax.
    for (const TemplateText::Piece& piece : made.shown_.front().pieces) {
      masked += piece.index() == 0 ? std::get<std::string>(piece) : "x";
    }
    const auto plain = shell.plain_words(masked);
    const auto split_up = shell_words(words.front());
    const bool is_plain = plain && split_up && split_up->size() == plain->size();
    arguments = is_plain ? *split_up : Strings{shell.path, "-c", words.front()};
  }
  const auto script = find_script(arguments);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    auto pattern = TemplateText::parse(arguments[i], columns);
    if (!pattern) return fail(pattern.error());
    if (i == script) made.hide_values_from(*pattern);
    made.arguments_.push_back(std::move(*pattern));
  }
  made.rereader_ = rereader_among({arguments.begin(), arguments.end()});
  if (script && made.rereader_.empty()) made.rereader_ = rereader_in_script(arguments[*script]);
  if (made.rereader_.empty()) {
    made.rereader_ = interpreter_of_values(
        script ? shell_words(arguments[*script]).value_or(Strings{}) : arguments, columns);
  }
  return made;
}

void CommandTemplate::hide_values_from(TemplateText& script) {
  Quoting quoting;
  for (TemplateText::Piece& piece : script.pieces) {
    if (const auto* literal = std::get_if<std::string>(&piece)) {
      quoting.read(*literal);
      continue;
    }
    // This form is one word whether or not it stands in double quotes.
    const std::string name = variable_name(variables_.size());
    variables_.push_back(std::get<Placeholder>(piece));
    piece = fmt::format("{1}${{{0}+\"${0}\"}}{1}", name, quoting.is_single() ? "'" : "");
  }
}

Command CommandTemplate::command_for(const Table& table, std::size_t row) const {
  Command command;
  for (const TemplateText& pattern : arguments_)
    command.arguments.push_back(pattern.filled(table, row));
  for (std::size_t i = 0; i < variables_.size(); ++i) {
    command.variables[variable_name(i)] = variables_[i].value_in(table, row);
  }
  return command;
}

std::string CommandTemplate::text_for(const Table& table, std::size_t row) const {
  Strings parts;
  if (!is_one_line_) {
    for (const TemplateText& word : shown_) parts.push_back(shell_quote(word.filled(table, row)));
    return join(parts, " ");
  }
  for (const TemplateText::Piece& piece : shown_.front().pieces) {
    const auto* value = std::get_if<Placeholder>(&piece);
    parts.push_back(value != nullptr ? shell_quote(value->value_in(table, row))
                                     : std::get<std::string>(piece));
  }
  return join(parts, "");
}

Result<void> CommandTemplate::check(const Table& table, std::size_t row) const {
  if (rereader_.empty()) return {};
  for (const TemplateText& pattern : shown_) {
    for (const TemplateText::Piece& piece : pattern.pieces) {
      const auto* placeholder = std::get_if<Placeholder>(&piece);
      const std::string value = placeholder != nullptr ? placeholder->value_in(table, row) : "";
      if (value.empty() || shell_quote(value) == value) continue;
      return fail({.cause = fmt::format("the '{}' in the command could read the value {} as code",
                                        rereader_, shell_quote(value)),
                   .place = table.place_of(row),
                   .remedy = "move that part into a script, and pass it the value as an argument"});
    }
  }
  return {};
}

}  // namespace muster::farm
