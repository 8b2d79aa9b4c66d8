#pragma once

#include "controller/config/config.h"
#include "controller/config/settings.h"

namespace muster::controller {

/// Adds the keys that fill `config.care`. They come last, since they name hosts.
settings::Keys with_care_keys(settings::Keys keys, Config& config);

}  // namespace muster::controller
