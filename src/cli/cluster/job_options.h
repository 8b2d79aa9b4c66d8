#pragma once

#include <vector>

#include "cli/options.h"
#include "request/job.h"

namespace muster::cli {

/// What a job needs and when it may start: all that can be changed while it waits.
std::vector<Option> demand_options(request::Job& job);

/// The rest of a request.
std::vector<Option> conduct_options(request::Job& job);

}  // namespace muster::cli
