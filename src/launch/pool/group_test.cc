#include "launch/pool/group.h"

#include <gtest/gtest.h>

namespace muster::launch {
namespace {

TEST(Group, AShepherdsIdTellsItsGroup) {
  for (const GroupId group : {GroupId{0}, GroupId{1}, GroupId{100'000}}) {
    const ShepherdId first = first_shepherd_of(group);
    EXPECT_EQ(group_of(first), group);
    EXPECT_EQ(group_of(ShepherdId{number(first) + 10'000}), group);
  }
}

TEST(Group, TheRollCallsShepherdsAreInNone) {
  EXPECT_EQ(group_of(ShepherdId{0}), std::nullopt);
  EXPECT_EQ(group_of(ShepherdId{10'000'000}), std::nullopt);
}

}  // namespace
}  // namespace muster::launch
