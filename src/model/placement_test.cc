#include "model/placement.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <numeric>

namespace muster::model {
namespace {

using testing::ElementsAre;
using Slots = std::vector<std::uint32_t>;

TEST(Placement, BlockFillsEachHostAndRoundRobinSkipsFullOnes) {
  EXPECT_THAT(place(4, Slots{1, 2, 3}, Mapping::kBlock), ElementsAre(0, 1, 1, 2));
  EXPECT_THAT(place(6, Slots{1, 2, 3}, Mapping::kRoundRobin), ElementsAre(0, 1, 2, 1, 2, 2));
}

TEST(Placement, TheExcessStartsOver) {
  EXPECT_THAT(place(5, Slots{2, 1}, Mapping::kBlock), ElementsAre(0, 0, 1, 0, 0));
}

RC_GTEST_PROP(Placement, NoHostIsOverfilledWhileThereIsRoom, (bool block)) {
  const auto slots = *rc::gen::nonEmpty(rc::gen::container<Slots>(rc::gen::inRange(1U, 9U)));
  const auto ranks = *rc::gen::inRange(1U, std::accumulate(slots.begin(), slots.end(), 1U));
  const auto hosts = place(ranks, slots, block ? Mapping::kBlock : Mapping::kRoundRobin);
  RC_ASSERT(hosts.size() == ranks);
  for (std::uint32_t host = 0; host < slots.size(); ++host) {
    RC_ASSERT(std::ranges::count(hosts, host) <= slots[host]);
  }
}

}  // namespace
}  // namespace muster::model
