#pragma once

#include <string>

#include "base/error.h"
#include "base/text.h"
#include "verdict/log/diagnosis.h"

namespace muster::cli {

/// Feeds a file, or stdin for "-", to `diagnosis`, unpacking gzip on the way. Adds to `notes` if
/// only a part could be read.
Result<void> read_log(const std::string& path, verdict::log::Diagnosis& diagnosis, Strings& notes);

}  // namespace muster::cli
