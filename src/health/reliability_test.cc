#include "health/reliability.h"

#include <gmock/gmock.h>

namespace muster::health {
namespace {

TEST(Reliability, FourOfNinetySixDisksInThreeAndAHalfYears) {
  const Lifetime life = estimate_lifetime(96 * 3.5 * 8760, 4);
  EXPECT_DOUBLE_EQ(*life.mtbf_hours, 735'840);
  EXPECT_NEAR(life.yearly_rate, 0.0119, 0.00005);
  // Twice the hours over the chi-squared points 18.307 (10 degrees) and 2.73264 (8).
  EXPECT_NEAR(life.least_hours, 321'555, 5);
  EXPECT_NEAR(*life.most_hours, 2'154'227, 5);
  EXPECT_DOUBLE_EQ(*estimate_lifetime(96 * 244 * 24, 1).mtbf_hours, 562'176);
}

TEST(Reliability, WithNoFailureThereIsOnlyALowerBound) {
  const Lifetime life = estimate_lifetime(1000, 0);
  EXPECT_FALSE(life.mtbf_hours || life.most_hours);
  EXPECT_NEAR(life.least_hours, 1000 / 2.9957, 0.01);
}

TEST(Reliability, ManyFailuresGiveANarrowInterval) {
  const Lifetime life = estimate_lifetime(1e6, 10'000);
  EXPECT_NEAR(life.least_hours, 98.37, 0.01);
  EXPECT_NEAR(*life.most_hours, 101.67, 0.01);
}

TEST(Reliability, CountsTheNodesOfARealCluster) {
  std::vector<NodeMemory> nodes(96);
  nodes.insert(nodes.end(), 25, {4});
  nodes.insert(nodes.end(), 15, {250'000});
  nodes.insert(nodes.end(), 21, {250'001});
  nodes.insert(nodes.end(), 15, {0, 1});
  EXPECT_THAT(take_census(nodes), testing::FieldsAre(172, 61, 25, 21, 15, 96));
}

}  // namespace
}  // namespace muster::health
