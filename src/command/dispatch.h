#pragma once

#include <span>
#include <string_view>

#include "command/options.h"

namespace muster::command {

struct Command {
  std::string_view name;
  int (*perform)(const Strings&);
  std::string_view summary;  ///< Empty for those that only Muster runs.
};

/// Performs the one of `commands` that the first argument names. The group's help, manual page and
/// completion list them, and a mistyped name gets a suggestion.
int dispatch(const Syntax& group, std::span<const Command> commands, const Strings& arguments);

}  // namespace muster::command
