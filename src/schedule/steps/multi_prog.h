#pragma once

#include "model/launch.h"

namespace muster::schedule {

/// Reads the file of --multi-prog, whose lines are like "0,2-3 ./worker %t" or "* ./idle".
Result<std::vector<model::Program>> parse_multi_prog(std::string_view saved,
                                                     std::string_view file_name,
                                                     std::uint32_t tasks);

}  // namespace muster::schedule
