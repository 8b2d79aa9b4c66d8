#pragma once

#include "config/config.h"
#include "config/settings.h"

namespace muster::config {

/// Adds the keys that fill `config.health`. They come last, since they name hosts.
settings::Keys with_health_keys(settings::Keys keys, Config& config);

}  // namespace muster::config
