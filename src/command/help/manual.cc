#include <fmt/core.h>

#include <algorithm>

#include "command/help/help.h"

namespace muster::command {
namespace {

/// Text stays text, and what is copied from the page can be pasted into a shell.
std::string as_roff(std::string_view text) {
  std::string roff;
  for (const char letter : text) {
    if (letter == '.' && (roff.empty() || roff.back() == '\n')) roff += "\\&";
    switch (letter) {
      case '\\':
        roff += "\\e";
        break;
      case '-':
        roff += "\\-";
        break;
      case '\'':
        roff += "\\(aq";
        break;
      case '`':
        roff += "\\(ga";
        break;
      case '^':
        roff += "\\(ha";
        break;
      case '~':
        roff += "\\(ti";
        break;
      default:
        roff += letter;
    }
  }
  return roff;
}

/// "muster cluster init" has the page muster-cluster-init.
std::string page_name(std::string command) {
  std::ranges::replace(command, ' ', '-');
  return as_roff(command);
}

std::string first_sentence(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  text = text.substr(0, text.find(". "));
  if (text.ends_with('.')) text.pop_back();
  return lower_case(text.substr(0, 1)) + text.substr(std::min<std::size_t>(1, text.size()));
}

/// A usage of several lines names the command again on each.
std::string synopsis(const Syntax& syntax) {
  std::string roff;
  for (std::string_view line : split(syntax.usage, '\n')) {
    line = trim(line);
    if (line.starts_with(syntax.command)) line = trim(line.substr(syntax.command.size()));
    roff += fmt::format("{}\\fB{}\\fR{}{}\n", roff.empty() ? "" : ".br\n", as_roff(syntax.command),
                        line.empty() ? "" : " ", as_roff(line));
  }
  return roff;
}

std::string paragraphs(std::string_view text) {
  std::string roff;
  for (const std::string_view line : split(text, '\n')) {
    roff += line.empty() ? ".PP\n" : as_roff(line) + "\n";
  }
  return roff;
}

std::string entry_of(const Option& option) {
  std::string roff = ".TP\n";
  if (option.letter != 0) roff += fmt::format("\\fB\\-{}\\fR, ", option.letter);
  roff += fmt::format("\\fB{}\\fR", as_roff("--" + option.name));
  if (!option.value.empty()) roff += fmt::format(" \\fI{}\\fR", as_roff(option.value));
  return roff + "\n" + paragraphs(option.help);
}

}  // namespace

std::string manual_page(const Syntax& syntax, std::span<const Command> commands,
                        std::string_view summary) {
  const bool is_daemon = syntax.command == "musterd";
  std::string roff = fmt::format(
      ".TH {0} {1} \"\" \"Muster {2}\" \"Muster Manual\"\n.nh\n.ad l\n"
      ".SH NAME\n{0} \\- {3}\n.SH SYNOPSIS\n{4}.SH DESCRIPTION\n{5}",
      page_name(syntax.command), is_daemon ? 8 : 1, MUSTER_VERSION,
      as_roff(summary.empty() ? first_sentence(syntax.about) : summary), synopsis(syntax),
      paragraphs(syntax.about));
  if (!commands.empty()) roff += ".SH COMMANDS\n";
  for (const Command& command : commands) {
    if (command.summary.empty()) continue;
    // cmake/WriteManual.cmake finds the pages that it is still to write by this comment.
    roff += fmt::format(".\\\" command: {}\n.TP\n.BR {} (1)\n{}\n", command.name,
                        page_name(fmt::format("{} {}", syntax.command, command.name)),
                        as_roff(command.summary));
  }
  roff += ".SH OPTIONS\n";
  for (const Option& option : syntax.options) roff += entry_of(option);
  roff += entry_of({"help", 'h', "", "print the help"});
  if (!syntax.examples.empty()) {
    roff += fmt::format(".SH EXAMPLES\n.EX\n{}\n.EE\n", as_roff(syntax.examples));
  }
  return roff + fmt::format(
                    ".SH SEE ALSO\n.BR {}\n.PP\n"
                    "The whole manual is in share/doc/muster, where Muster is installed.\n",
                    syntax.command == "muster" ? "musterd (8)" : "muster (1)");
}

}  // namespace muster::command
