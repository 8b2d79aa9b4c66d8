#pragma once

#include "protocol/health_calls.h"

namespace muster::cli {

/// Prints how reliable the nodes, the site's parts and the memory have been, up to `until`.
void print_reliability(const protocol::HealthReport& cluster,
                       const std::vector<model::LogEntry>& log, Instant until, bool as_json);

}  // namespace muster::cli
