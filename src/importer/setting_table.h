#pragma once

#include <utility>

#include "importer/audit.h"

namespace muster::importer {

/// What to tell the administrator of a setting that was not carried over.
std::pair<Fate, std::string> advice_on(const Setting& setting);

}  // namespace muster::importer
