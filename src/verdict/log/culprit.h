#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "verdict/log/findings.h"

namespace muster::verdict::log {

/// The ranks and hosts that something is about.
struct RanksAndHosts {
  std::set<std::uint32_t> ranks;
  std::set<std::string> hosts;
  const Finding* corroboration = nullptr;  ///< Another finding that helped to name them.
};

/// The ranks and hosts that the finding's own lines name.
RanksAndHosts named_by(const Finding& finding, const Findings& findings);

/// The ranks and hosts at fault. They are singled out only where there is exactly one rank, or one
/// host.
RanksAndHosts culprits(const Finding& root, const Findings& findings);

/// False if srun's tasks are launchers, or a launcher's daemons.
bool tasks_are_ranks(const Findings& findings);

}  // namespace muster::verdict::log
