#include "agent/keeper/signals.h"

#include <gmock/gmock.h>

namespace muster::agent {
namespace {

using testing::ElementsAre;

TEST(Receivers, AreTheWorkersAndWhoeverCatchesTheSignal) {
  EXPECT_THAT(choose_receivers({{10, {1}}, {11, {10}}}), ElementsAre(11));
  EXPECT_THAT(choose_receivers({{10, {.parent = 1, .catches_it = true}}, {11, {10}}}),
              ElementsAre(10, 11));
}

TEST(Receivers, AreTheRanksAndNeitherTheirLauncherNorItsTee) {
  const SignalFacts launcher{.parent = 10, .is_launcher = true, .catches_it = true};
  EXPECT_THAT(choose_receivers({{10, {1}}, {11, launcher}, {12, {10}}, {13, {11}}, {14, {13}}}),
              ElementsAre(14));
}

TEST(Receivers, AreFoundEvenInATableWithALoop) {
  EXPECT_THAT(choose_receivers({{10, {11}}, {11, {10}}, {12, {11}}, {13, {1, true}}}),
              testing::IsEmpty());
}

}  // namespace
}  // namespace muster::agent
