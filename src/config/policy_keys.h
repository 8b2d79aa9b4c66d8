#pragma once

#include "config/config.h"
#include "config/settings.h"

namespace muster::config {

/// The keys at the top of muster.toml that `read_policy` reads.
const Strings& policy_keys();

/// Queues, shares, limits, calendars, switches and power. `config` must have its nodes.
Result<void> read_policy(const toml::table& document, const std::string& folder, Config& config);

}  // namespace muster::config
