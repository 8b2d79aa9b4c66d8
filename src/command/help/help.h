#pragma once

#include <span>
#include <string>
#include <string_view>

#include "command/dispatch.h"

/// A command's help, manual page and completion, all from the table that parses its options.
/// `commands` is empty unless it is a group, such as `muster cluster`.
namespace muster::command {

std::string help_text(const Syntax& syntax, std::span<const Command> commands);

/// In roff. With no `summary`, the first sentence of the description stands in.
std::string manual_page(const Syntax& syntax, std::span<const Command> commands,
                        std::string_view summary);

/// What may stand at the end of `line`, which is a whole command as far as the cursor. The first
/// line says what the shell should add by itself: nothing, files, folders, programs, hosts or
/// users. Each further line has a word, a tab and a description. The shell picks those that match.
std::string completions(const Syntax& syntax, std::span<const Command> commands,
                        std::string_view line);

/// The words of `line` after the command's own. The last is the one being typed, and may be empty.
Strings words_after(const Syntax& syntax, std::string_view line);

inline constexpr std::string_view kAskForManual = "--help=manual";        ///< [SUMMARY]
inline constexpr std::string_view kAskForCompletion = "--help=complete";  ///< LINE

/// Prints the answer and exits, if `arguments` are one of those two questions. The build asks the
/// first, and the scripts in completion/ the second.
void answer_tools(const Syntax& syntax, std::span<const Command> commands,
                  const Strings& arguments);

}  // namespace muster::command
