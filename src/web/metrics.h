#pragma once

#include <string>

#include "protocol/calls.h"

namespace muster::web {

/// In Prometheus's text format. It names nodes and queues, and no user or job, since it is served
/// without a sign-in.
std::string metrics_of(const protocol::NodeList& nodes, const protocol::JobSurvey& jobs,
                       Instant now);

/// The metrics to serve when the controller does not answer.
std::string metrics_of_silence();

}  // namespace muster::web
