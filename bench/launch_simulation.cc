// launch-simulation HOSTS SPARES DEAD SCHEDULES [FIRST_SEED]: simulates launches of 8 ranks a host.

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "launch/simulation/simulation.h"

int main(int argc, char** argv) {
  using namespace muster;
  std::vector<std::uint32_t> numbers;
  for (const char* word : std::span(argv + 1, argv + argc)) {
    if (const auto value = parse_integer<std::uint32_t>(word)) numbers.push_back(*value);
  }
  if (argc < 5 || std::ssize(numbers) != argc - 1 || numbers[3] == 0) {
    fmt::print(stderr, "usage: launch-simulation HOSTS SPARES DEAD SCHEDULES [FIRST_SEED]\n");
    return 2;
  }
  const std::uint32_t schedules = numbers[3];
  const std::uint32_t first_seed = argc > 5 ? numbers[4] : 1;
  std::vector<Duration> times;
  std::uint32_t dead_parents = 0;
  for (std::uint32_t seed = first_seed; seed < first_seed + schedules; ++seed) {
    const auto outcome = launch::simulate_launch(
        {.hosts = numbers[0], .spares = numbers[1], .dead = numbers[2], .seed = seed});
    dead_parents += outcome.dead_parents;
    if (outcome.fault.empty()) {
      times.push_back(outcome.took);
    } else {
      fmt::print("seed {}: {}\n", seed, outcome.fault);
    }
  }
  fmt::print("{} of {} launched; {} parents died\n", times.size(), schedules, dead_parents);
  if (times.empty()) return 1;
  std::ranges::sort(times);
  fmt::print("simulated time: median {}, longest {}; CPU time of one simulation: {} ms\n",
             format_duration(times[times.size() / 2]), format_duration(times.back()),
             std::clock() / (CLOCKS_PER_SEC / 1000) / schedules);
  return times.size() == schedules ? 0 : 1;
}
