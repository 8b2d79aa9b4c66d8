#include "launch/worlds.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::launch {
namespace {

using testing::ElementsAre;

wire::Spawn spawn_of(std::uint32_t ranks, std::string host = "") {
  return {.programs = {{{.ranks = ranks}, std::move(host)}}};
}

TEST(Worlds, EachWorldNumbersItsHostsFromZero) {
  Worlds worlds({"a", "b", "c"});
  const wire::Layout& layout = worlds.add({HostId{2}, HostId{2}, HostId{0}}, {3}, 3, {});
  EXPECT_THAT(layout.hosts, ElementsAre("c", "a"));
  EXPECT_THAT(layout.host_of_rank, ElementsAre(0, 0, 1));
}

TEST(Worlds, AProgramThatNamesItsHostKeepsItToItself) {
  const wire::Spawn spawn{.programs = {{{.ranks = 1}}, {{.ranks = 1}, "a"}}};
  const std::vector<Worlds::Offer> offers{{.capacity = 1}, {.capacity = 1}};
  EXPECT_THAT(Worlds({"a", "b"}).place_spawn(spawn, offers).value(),
              ElementsAre(HostId{1}, HostId{0}));
}

TEST(Worlds, ASpawnTakesFreeSlotsThenCrowdsAndLeavesSparesAlone) {
  Worlds worlds({"a", "b.example", "spare"});
  worlds.add({HostId{0}}, {1}, 3, {});
  const std::vector<Worlds::Offer> offers{
      {.capacity = 1, .is_joined = true}, {.capacity = 2}, {.capacity = 9, .is_spare = true}};
  EXPECT_THAT(worlds.place_spawn(spawn_of(3), offers).value(),
              ElementsAre(HostId{1}, HostId{1}, HostId{0}));
  EXPECT_THAT(worlds.place_spawn(spawn_of(1, "b"), offers).value(), ElementsAre(HostId{1}));
  EXPECT_FALSE(worlds.place_spawn(spawn_of(1, "z"), offers));
  EXPECT_TRUE(worlds.on_ended({}));
  EXPECT_THAT(worlds.place_spawn(spawn_of(1), offers).value(), ElementsAre(HostId{0}));
}

}  // namespace
}  // namespace muster::launch
