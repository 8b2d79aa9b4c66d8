#include "launch/simulation/simulation.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::launch {
namespace {

RC_GTEST_PROP(LaunchSimulation, AJobStartsIfThereAreEnoughSpares, (bool by_srun)) {
  const Scenario scenario{.hosts = *rc::gen::inRange(8U, 40U),
                          .spares = 8,
                          .dead = *rc::gen::inRange(0U, 9U),
                          .fan_out = *rc::gen::inRange(2U, 9U),
                          .call_size = by_srun ? 4U : 1U,
                          .seed = *rc::gen::resize(100, rc::gen::inRange(1U, 1'000'000U))};
  RC_ASSERT(simulate_launch(scenario).fault == "");
}

TEST(LaunchSimulation, FailsIfThereAreNot) {
  EXPECT_EQ(simulate_launch({.hosts = 10, .spares = 1, .dead = 3}).fault, "the roll call failed");
}

}  // namespace
}  // namespace muster::launch
