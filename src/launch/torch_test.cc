#include "launch/torch.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <set>
#include <vector>

namespace muster::launch {
namespace {

Plan plan_of(std::size_t hosts) {
  Plan plan;
  for (std::size_t i = 0; i < hosts; ++i) plan.hosts.push_back({"n" + std::to_string(i)});
  plan.roll_call.capacities.resize(hosts);
  return plan;
}

RC_GTEST_PROP(TorchHosts, LackGpusOnlyIfSomeHaveThemWhateverTheOrder, (std::vector<bool> has)) {
  const Plan plan = plan_of(has.size());
  TorchHosts hosts(plan);
  std::multiset<HostId> without;
  std::multiset<HostId> reported;
  for (std::size_t i = 0; i < has.size(); ++i) {
    if (!has[i]) without.insert(id_at<HostId>(i));
    for (const HostId host : hosts.on_offer(id_at<HostId>(i), {has[i] ? 8U : 0U}))
      reported.insert(host);
  }
  if (without.size() == has.size()) without.clear();
  RC_ASSERT(reported == without);
}

TEST(TorchHosts, HaveRoomByTheirGpusOrElseAsTheJobOrTheirCoresSay) {
  Plan plan = plan_of(2);
  plan.gpus_per_rank = 2;
  plan.capacities_without_gpus["n0"] = 3;
  const TorchHosts hosts(plan);
  EXPECT_EQ(hosts.capacity_of(HostId{0}, {.capacity = 64, .torch = {8}}), 4U);
  EXPECT_EQ(hosts.capacity_of(HostId{0}, {.capacity = 64}), 3U);
  EXPECT_EQ(hosts.capacity_of(HostId{1}, {.capacity = 64}), 64U);
}

TEST(TorchHosts, MeetOnTheHostOfRank0AndOnLoopbackIfThatIsTheOnlyOne) {
  const Plan plan = plan_of(2);
  TorchHosts hosts(plan);
  static_cast<void>(hosts.on_offer(HostId{0}, {0, {"192.0.2.1", 4001}}));
  static_cast<void>(hosts.on_offer(HostId{1}, {0, {"192.0.2.2", 4002}}));
  EXPECT_EQ(hosts.rendezvous(std::vector{HostId{1}, HostId{0}}), os::Address({"192.0.2.2", 4002}));
  EXPECT_EQ(hosts.rendezvous(std::vector{HostId{1}, HostId{1}}), os::Address({"127.0.0.1", 4002}));
}

}  // namespace
}  // namespace muster::launch
