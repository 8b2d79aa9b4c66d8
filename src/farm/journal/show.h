#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace muster::farm {

/// Writes the kept output of some tasks to our stdout and stderr, in the order of the list.
/// `which` is "all", "failed", or numbers such as "3,10-12". Gives the exit code.
Result<int> show_output(const std::string& journal, std::string_view which);

}  // namespace muster::farm
