#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "verdict/log/findings.h"

namespace muster::verdict::log {

/// The ranks and hosts that something is about.
struct Parties {
  std::set<std::uint32_t> ranks;
  std::set<std::string> hosts;
  const Finding* witness = nullptr;  ///< Another finding that helped to name them.
};

/// Those that the finding's own lines name.
Parties named_by(const Finding& finding, const Findings& findings);

/// Those at fault. They are singled out only where there is exactly one rank, or one host.
Parties culprits(const Finding& root, const Findings& findings);

}  // namespace muster::verdict::log
