#include "launch/exchange.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::launch {
namespace {

TEST(Exchange, AFenceOverTwoWorldsWaitsForTheHostsOfItsMembers) {
  Worlds worlds({"a", "b", "c"});
  worlds.add({HostId{0}, HostId{1}}, {2}, 3, {});
  worlds.add({HostId{2}}, {1}, 3, ProcessId{});
  Exchange exchange(worlds);
  wire::Fence fence{.question = {wire::Protocol::kPmix},
                    .members = {{}, {WorldId{1}, kEveryRank}},
                    .connects_worlds = true,
                    .data = "C"};
  EXPECT_TRUE(exchange.on(HostId{2}, fence).empty());
  fence.data = "A";
  const OutgoingMessage outgoing = exchange.on(HostId{0}, fence).at(0);
  EXPECT_THAT(outgoing.to, testing::ElementsAre(HostId{0}, HostId{2}));
  EXPECT_EQ(std::get<wire::Answer>(outgoing.message).data.view(), "AC");
  EXPECT_EQ(std::get<wire::Answer>(outgoing.message).layouts.size(), 2U);
  EXPECT_EQ(exchange.forget(WorldId{1}).at(0).to, outgoing.to);
}

TEST(Exchange, AFetchGoesToTheRanksHostAndBack) {
  Worlds worlds({"a", "b"});
  worlds.add({HostId{0}, HostId{1}}, {2}, 2, {});
  Exchange exchange(worlds);
  const OutgoingMessage out =
      exchange.on(HostId{0}, wire::Fetch{{.number = 77}, {{}, Rank{1}}}).at(0);
  EXPECT_EQ(out.to, std::vector{HostId{1}});
  const wire::Answer fetched{std::get<wire::Fetch>(out.message).question, true, "blob"};
  const OutgoingMessage back = exchange.on(HostId{1}, fetched).at(0);
  EXPECT_EQ(back.to, std::vector{HostId{0}});
  EXPECT_EQ(std::get<wire::Answer>(back.message).question.number, 77U);
  EXPECT_TRUE(exchange.on(HostId{1}, fetched).empty());
}

}  // namespace
}  // namespace muster::launch
