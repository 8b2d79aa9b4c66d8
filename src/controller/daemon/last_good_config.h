#pragma once

#include "config/config.h"

/// A controller keeps the muster.toml that it runs by beside the queue. So a restart or a take-over
/// does not fail on a file that is half edited, nor go back to the policy of a stale copy.
namespace muster::controller {

struct ChosenConfig {
  config::Config config;
  std::string text;         ///< The file's, if that is what was chosen.
  std::string passed_over;  ///< Otherwise, why it was not.
};

/// Reads this host's file, and checks that each of its hosts has a key.
Result<ChosenConfig> read_own_config(const config::Location& location);

/// Takes the last good copy if this host's file has a fault, or if the other controller has put a
/// different one into effect since this one was written.
Result<ChosenConfig> choose_config(const config::Location& location);

/// Call once it is in effect. A failure is only logged.
void keep_as_last_good(const config::Location& location, const ChosenConfig& chosen);

}  // namespace muster::controller
