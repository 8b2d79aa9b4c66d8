#pragma once

#include <optional>

#include "verdict/reading.h"

/// Weighs what a job's keeper saw against what the job's output shows.
namespace muster::verdict {

/// For a script that has failed. `observed` is from its exit status alone, and `step` is the first
/// launch that reported a failure. The result says at least what either of them does.
model::FirstFailure first_failure_of(const model::ShortVerdict& observed,
                                     const std::optional<model::FirstFailure>& step,
                                     const Reading& output);

/// The error, if any, after which a job did nothing more until its time was up.
std::optional<model::FirstFailure> error_before_time_limit(const Reading& output);

}  // namespace muster::verdict
