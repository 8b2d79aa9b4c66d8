#include "model/placement.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <numeric>

namespace muster::model {
namespace {

using testing::ElementsAre;
using Room = std::vector<std::uint32_t>;

TEST(Placement, BlockFillsEachHostAndRoundRobinSkipsFullOnes) {
  EXPECT_THAT(place(4, Room{1, 2, 3}, Mapping::kBlock), ElementsAre(0, 1, 1, 2));
  EXPECT_THAT(place(6, Room{1, 2, 3}, Mapping::kRoundRobin), ElementsAre(0, 1, 2, 1, 2, 2));
}

TEST(Placement, TheExcessStartsOver) {
  EXPECT_THAT(place(5, Room{2, 1}, Mapping::kBlock), ElementsAre(0, 0, 1, 0, 0));
}

RC_GTEST_PROP(Placement, NoHostIsOverfilledWhileThereIsRoom, (bool block)) {
  const auto room = *rc::gen::nonEmpty(rc::gen::container<Room>(rc::gen::inRange(1U, 9U)));
  const auto ranks = *rc::gen::inRange(1U, std::accumulate(room.begin(), room.end(), 1U));
  const auto hosts = place(ranks, room, block ? Mapping::kBlock : Mapping::kRoundRobin);
  RC_ASSERT(hosts.size() == ranks);
  for (std::uint32_t host = 0; host < room.size(); ++host) {
    RC_ASSERT(std::ranges::count(hosts, host) <= room[host]);
  }
}

}  // namespace
}  // namespace muster::model
