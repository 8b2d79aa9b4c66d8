#pragma once

#include "config/config.h"
#include "store/records.h"

namespace muster::controller {

/// "mount on n[1-4]: /scratch is not mounted", safe for a terminal.
std::string one_line(const model::LogEntry& entry);

/// Adds the mail that the changes' alerts call for, so that both are saved together. They share one
/// message. `id` must be new.
void add_alerts(store::Changes& changes, const config::Config& config, const std::string& id);

}  // namespace muster::controller
