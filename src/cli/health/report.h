#pragma once

#include "client/health_api.h"

namespace muster::cli {

/// Prints how reliable the nodes, the site's parts and the memory have been, up to `until`.
void print_reliability(const client::HealthReport& cluster, const std::vector<store::LogEntry>& log,
                       Instant until, bool as_json);

}  // namespace muster::cli
