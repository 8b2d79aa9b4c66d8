#pragma once

#include <optional>
#include <string>

#include "verdict/log/rule.h"

namespace muster::cli {

struct WhyOptions {
  const verdict::log::Rules& rules;
  bool has_own_rules = false;  ///< The stored verdict was reached without them.
  bool as_json = false;
};

/// Explains a job of a Muster cluster, and gives the exit code. Nothing if `operand` may yet be
/// another system's job: no cluster is configured, and the personal one does not know it.
std::optional<int> why_job(const std::string& operand, const WhyOptions& options);

}  // namespace muster::cli
