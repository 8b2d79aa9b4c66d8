#include "farm/list/shell_line.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace muster::farm {
namespace {

/// Words that only a shell can run, or that mean something else there.
constexpr std::string_view kShellsOwn =
    " . : alias break builtin case cd command continue coproc declare do done elif else esac eval "
    "exec exit export fi for function getopts hash if let local popd pushd read readonly return "
    "select set shift shopt source then time times trap type typeset ulimit umask unalias unset "
    "until wait while ";

bool has_shell_syntax(std::string_view line) {
  char quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (quote != 0 && c == quote) {
      quote = 0;
    } else if (quote == '\'') {
      continue;
    } else if (c == '\\') {
      if (++i == line.size() || line[i] == '\n') return true;
    } else if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
    } else if (contains(quote == 0 ? "|&;<>()$`*?[{~#!\n" : "$`", {&c, 1})) {
      return true;
    }
  }
  return quote != 0;
}

bool is_letter(std::string_view text, std::size_t at) {
  return at < text.size() && std::isalpha(static_cast<unsigned char>(text[at])) != 0;
}

/// The plain form of what `rest` starts with, which is removed. Nothing if it needs none.
std::optional<std::string> take_typography(std::string_view& rest, bool starts_word) {
  using Pair = std::pair<std::string_view, std::string_view>;
  for (const auto& [odd, plain] :
       {Pair{"\u00A0", " "}, {"\u202F", " "}, {"\u2009", " "}, {"\u200B", ""}, {"\uFEFF", ""}}) {
    if (!rest.starts_with(odd)) continue;
    rest.remove_prefix(odd.size());
    return std::string(plain);
  }
  if (!starts_word) return std::nullopt;
  constexpr std::size_t kWidth = 3;  // Of every character below, in UTF-8.
  for (const std::string_view dash : {"\u2010", "\u2011", "\u2013", "\u2014", "\u2212"}) {
    if (!rest.starts_with(dash) || rest.size() == kWidth || rest[kWidth] == ' ') continue;
    rest.remove_prefix(kWidth);
    const bool may_be_two = dash == "\u2013" || dash == "\u2014";
    return may_be_two && is_letter(rest, 0) && is_letter(rest, 1) ? "--" : "-";
  }
  for (const auto& [open, close] : {Pair{"\u201C", "\u201D"}, {"\u2018", "\u2019"}}) {
    if (!rest.starts_with(open) || !contains(rest, close)) continue;
    const std::string_view inside = rest.substr(kWidth, rest.find(close) - kWidth);
    rest.remove_prefix(inside.size() + 2 * kWidth);
    return fmt::format("{0}{1}{0}", open == "\u201C" ? '"' : '\'', inside);
  }
  return std::nullopt;
}

}  // namespace

Shell Shell::of(std::string path, const Environment& environment) {
  constexpr std::string_view kPrefix = "BASH_FUNC_";
  Shell shell{std::move(path)};
  for (const auto& [name, value] : environment) {
    if (!name.starts_with(kPrefix)) continue;
    shell.functions.push_back(
        name.substr(kPrefix.size(), name.find_first_of("%(") - kPrefix.size()));
  }
  return shell;
}

std::optional<Strings> Shell::plain_words(std::string_view line) const {
  if (has_shell_syntax(line)) return std::nullopt;
  auto found = shell_words(line);
  if (!found || found->empty()) return std::nullopt;
  const std::string& program = found->front();
  if (program.empty() || contains(program, "=") || contains(kShellsOwn, " " + program + " ") ||
      std::ranges::count(functions, program) != 0) {
    return std::nullopt;
  }
  return std::move(*found);
}

Strings Shell::command_for(std::string_view line) const {
  auto plain = plain_words(line);
  return plain ? std::move(*plain) : Strings{path, "-c", std::string(line)};
}

std::string without_typography(std::string_view line) {
  if (std::ranges::all_of(line, [](char c) { return (c & 0x80) == 0; })) return std::string(line);
  std::string plain;
  char quote = 0;
  while (!line.empty()) {
    const bool starts_word = plain.empty() || contains(" \t=", {&plain.back(), 1});
    if (const auto mended = quote == 0 ? take_typography(line, starts_word) : std::nullopt) {
      plain += *mended;
      continue;
    }
    const char c = line.front();
    if (c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
    }
    const std::string_view taken = line.substr(0, c == '\\' && quote != '\'' ? 2 : 1);
    plain += taken;
    line.remove_prefix(taken.size());
  }
  return plain;
}

}  // namespace muster::farm
