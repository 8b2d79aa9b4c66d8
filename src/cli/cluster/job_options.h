#pragma once

#include <vector>

#include "command/options.h"
#include "model/spec.h"

namespace muster::cli {

/// What a job needs and when it may start: all that can be changed while it waits.
std::vector<command::Option> demand_options(model::JobSpec& job);

/// The other options of a request, which say how the job behaves.
std::vector<command::Option> behaviour_options(model::JobSpec& job);

}  // namespace muster::cli
