#include "dialect/directives.h"

#include <fmt/core.h>

#include <algorithm>

namespace muster::dialect {
namespace {

constexpr std::size_t kMaxLateWarnings = 5;

std::string_view prefix_of(model::Dialect dialect) {
  return dialect == model::Dialect::kSlurm ? "#SBATCH" : "#PBS";
}

/// What follows the prefix, if this is a directive.
std::optional<std::string_view> text_of(model::Dialect dialect, std::string_view line) {
  line = trim(line);
  if (!line.starts_with(prefix_of(dialect))) return std::nullopt;
  line.remove_prefix(prefix_of(dialect).size());
  return line.empty() || contains(" \t-", line.substr(0, 1)) ? std::optional(line) : std::nullopt;
}

/// Whether the line begins "#sbatch -" or "#SBTACH -". To add to the prefix, as in "##SBATCH", is
/// the usual way to turn a directive off.
bool is_mistyped(model::Dialect dialect, std::string_view line) {
  const auto parts = words(line);
  const std::string_view prefix = prefix_of(dialect);
  if (parts.size() < 2 || !parts[1].starts_with('-') || !parts[0].starts_with('#') ||
      contains(parts[0], prefix.substr(1)))
    return false;
  const std::string typed = lower_case(parts[0]);
  const Strings meant{lower_case(prefix)};
  return dialect == model::Dialect::kSlurm ? closest(typed, meant).has_value() : typed == meant[0];
}

bool is_command(std::string_view line) {
  return !trim(line).empty() && !trim(line).starts_with('#') && trim(line) != ":";
}

/// For Slurm a # starts a comment even in the middle of a word.
std::string_view without_comment(model::Dialect dialect, std::string_view text) {
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool starts_word = i == 0 || text[i - 1] == ' ' || text[i - 1] == '\t';
    if (text[i] == '\\' && quote != '\'') {
      ++i;
    } else if (text[i] == quote) {
      quote = 0;
    } else if (quote == 0 && (text[i] == '"' || text[i] == '\'')) {
      quote = text[i];
    } else if (quote == 0 && text[i] == '#' && (starts_word || dialect == model::Dialect::kSlurm)) {
      return text.substr(0, i);
    }
  }
  return text;
}

}  // namespace

Result<std::vector<Directive>> read_directives(model::Dialect dialect, std::string_view saved,
                                               std::string_view file_name, Strings& warnings) {
  const std::string plain = as_plain_text(saved);
  const auto lines = split(plain, '\n');
  std::vector<Directive> directives;
  std::size_t first_command = 0;
  std::size_t late = 0;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (first_command == 0 && is_command(lines[i])) first_command = i + 1;
    const auto start = text_of(dialect, lines[i]);
    if (first_command == 0 && is_mistyped(dialect, lines[i])) {
      warnings.push_back(fmt::format("{}:{}: this line is only a comment; did you mean {}?",
                                     file_name, i + 1, prefix_of(dialect)));
    }
    if (!start) continue;
    std::string place = fmt::format("{}:{}", file_name, i + 1);
    if (first_command != 0) {
      if (++late > kMaxLateWarnings) break;
      warnings.push_back(
          fmt::format("{}: this {} line is ignored, because it follows the command "
                      "on line {}; move it above that",
                      place, prefix_of(dialect), first_command));
      continue;
    }
    if (dialect == model::Dialect::kSlurm && !lines[i].starts_with('#')) {
      warnings.push_back(place + ": this #SBATCH line is ignored, because it is indented");
      continue;
    }
    std::string text(trim(without_comment(dialect, *start)));
    while (dialect == model::Dialect::kPbs && text.ends_with('\\') && ++i < lines.size()) {
      text.pop_back();
      const std::string_view more = text_of(dialect, lines[i]).value_or(lines[i]);
      // A list goes on in the same word.
      if (!text.ends_with(',') && !text.ends_with(':')) text += ' ';
      text += trim(without_comment(dialect, more));
    }
    auto words = shell_words(text);
    if (!words) return fail({words.error().cause, place, words.error().remedy});
    directives.push_back({std::move(place), std::move(*words)});
  }
  return directives;
}

model::Dialect dialect_of(std::string_view saved) {
  const std::string plain = as_plain_text(saved);
  const auto lines = split(plain, '\n');
  // A script may write others further down, in either dialect.
  const auto body = std::ranges::find_if(lines, is_command);
  for (const auto end : {body, lines.end()}) {
    for (const model::Dialect dialect : {model::Dialect::kSlurm, model::Dialect::kPbs}) {
      const auto is_directive = [&](auto line) { return text_of(dialect, line).has_value(); };
      if (std::any_of(lines.begin(), end, is_directive)) return dialect;
    }
  }
  return model::Dialect::kNative;
}

Result<void> apply_directives(const std::vector<Directive>& directives, Strings& warnings,
                              const std::function<Result<void>(const Strings&)>& apply) {
  for (const auto& [place, words] : directives) {
    const std::size_t earlier = warnings.size();
    if (auto applied = apply(words); !applied) {
      applied.error().place = place;
      return applied;
    }
    for (std::string& warning : std::span(warnings).subspan(earlier)) {
      warning.insert(0, place + ": ");
    }
  }
  return {};
}

std::string with_interpreter(std::string script, std::string_view shell,
                             std::string_view usual_shell) {
  if (shell.empty() && script.starts_with("#!")) return script;
  std::string first_line = fmt::format("#!{}", shell.empty() ? usual_shell : shell);
  for (const std::string_view line : split(script, '\n')) {
    if (!shell.empty() || is_command(line)) break;
    if (trim(line).starts_with("#!") && trim(trim(line).substr(2)).starts_with('/')) {
      first_line = trim(line);
      break;
    }
  }
  // In place of the first line if that is a comment, so that errors give the right line numbers.
  const std::string_view old_first = cut(script, '\n').first;
  if (is_command(old_first)) return first_line + "\n" + script;
  return script.replace(0, old_first.size(), first_line);
}

}  // namespace muster::dialect
