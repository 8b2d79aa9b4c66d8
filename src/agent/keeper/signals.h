#pragma once

#include <sys/types.h>

#include <map>
#include <vector>

/// Which of a job's processes get a signal that is meant for its program.
namespace muster::agent {

/// The process group of each rank.
std::vector<pid_t> rank_groups_among(const std::vector<pid_t>& processes);

/// All but the launchers, which would pass it on a second time or take it for a cancellation, and
/// those that would only die of it while they wait for the real work, such as a plain script.
std::vector<pid_t> receivers_among(const std::vector<pid_t>& processes, int signal);

struct SignalFacts {
  pid_t parent = 0;
  bool is_launcher = false;
  bool catches_it = false;
};

/// The choice that `receivers_among` makes, once it has read the facts.
std::vector<pid_t> choose_receivers(const std::map<pid_t, SignalFacts>& processes);

}  // namespace muster::agent
