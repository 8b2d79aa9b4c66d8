#pragma once

#include <optional>
#include <string>

#include "verdict/log/rule.h"

namespace muster::cli {

/// Explains a job of a Muster cluster, and gives the exit code. Nothing if `operand` may yet be
/// another system's job: no cluster is configured, and the personal one does not know it.
std::optional<int> why_job(const std::string& operand, const verdict::log::Rules& site_rules,
                           bool as_json);

}  // namespace muster::cli
