#pragma once

#include <cstdint>
#include <string>

#include "base/units.h"

namespace muster::launch {

struct Scenario {
  std::uint32_t hosts = 0;  ///< As many as the job needs, with 8 ranks on each.
  std::uint32_t spares = 0;
  std::uint32_t dead = 0;  ///< A quarter or so die only once they are parents in the tree.
  std::uint32_t fan_out = 32;
  std::uint32_t call_size = 1;
  std::uint32_t seed = 1;
};

struct SimulationResult {
  std::string fault;  ///< Empty if each rank started exactly once, on a living host.
  Duration took{};
  std::uint32_t dead_parents = 0;
};

/// Runs the real RollCall, and a real Dialer for each shepherd, on a simulated clock and network.
/// Messages are delayed, and some reach the leader twice. Some shepherds start so late that their
/// host has been called again. Each host's clock runs at its own rate. One seed gives one schedule.
SimulationResult simulate_launch(const Scenario& scenario);

}  // namespace muster::launch
