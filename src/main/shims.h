#pragma once

#include <optional>
#include <string_view>

#include "base/text.h"

namespace muster::main_program {

/// Runs the shim that `muster` was called as, if there is one of that name. Gives its exit code.
std::optional<int> run_shim(std::string_view name, const Strings& arguments);

}  // namespace muster::main_program
