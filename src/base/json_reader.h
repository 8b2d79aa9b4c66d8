#pragma once

#include "base/json.h"

namespace muster {

/// Gives nothing unless the text is one JSON value, of a modest depth.
std::optional<Json> parse_json(std::string_view text);

}  // namespace muster
