#pragma once

#include "base/time_zone.h"

namespace muster::os {

/// Reads a zone such as "Europe/Berlin", or for no name this machine's own, for the years 1990 to
/// 2100. It sets TZ for a moment, so it is only for processes with one thread.
Result<TimeZone> load_time_zone(const std::string& name);

}  // namespace muster::os
