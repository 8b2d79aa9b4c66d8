#include "resource/binding.h"

#include <gtest/gtest.h>

namespace muster::resource {
namespace {

using CpuSets = std::vector<CpuSet>;

// Two sockets of two cores, with two threads each, numbered as Linux does on x86.
const Topology kHost{
    {{{0, 4}, 0, 0, 0, 0}, {{1, 5}, 1, 0, 0, 0}, {{2, 6}, 2, 1, 1, 1}, {{3, 7}, 3, 1, 1, 1}}};

CpuSets bind_all(const Binding& binding, std::uint32_t count) {
  std::vector<LocalRank> ranks;
  for (std::uint32_t i = 0; i < count; ++i) ranks.push_back({i, binding.cpus_per_rank});
  return bind_ranks(binding, kHost, ranks).value();
}

TEST(Binding, CoresAreHandedOutInOrderAndThenShared) {
  EXPECT_EQ(bind_all({.to = Level::kCore}, 5), (CpuSets{{0, 4}, {1, 5}, {2, 6}, {3, 7}, {0, 4}}));
  EXPECT_EQ(bind_all({.to = Level::kCore, .cpus_per_rank = 2}, 2), kHost.parts(Level::kSocket));
  EXPECT_EQ(bind_all({.to = Level::kThread}, 2), (CpuSets{{0}, {4}}));
}

TEST(Binding, RanksThatWerePromisedThreadsShareNoCore) {
  EXPECT_EQ(bind_all({.to = Level::kCore, .cpus_per_rank = 2}, 4), kHost.parts(Level::kCore));
  EXPECT_EQ(bind_all({.to = Level::kSocket, .cpus_per_rank = 4}, 2), kHost.parts(Level::kSocket));
}

TEST(Binding, SocketsGetEvenSharesOfNeighbouringRanks) {
  const auto& sockets = kHost.parts(Level::kSocket);
  EXPECT_EQ(bind_all({.to = Level::kSocket}, 2), sockets);
  EXPECT_EQ(bind_all({.to = Level::kNuma}, 4),
            (CpuSets{sockets[0], sockets[0], sockets[1], sockets[1]}));
}

TEST(Binding, RanksCanBeDealtAcrossSockets) {
  EXPECT_EQ(bind_all({.to = Level::kCore, .across = Level::kSocket}, 4),
            (CpuSets{{0, 4}, {2, 6}, {1, 5}, {3, 7}}));
  EXPECT_EQ(bind_all({.to = Level::kCore, .across = Level::kSocket, .ranks_each = 2}, 3),
            (CpuSets{{0, 4}, {1, 5}, {2, 6}}));
}

TEST(Binding, ARankTooWideForOneSocketGetsMore) {
  EXPECT_EQ(bind_all({.to = Level::kSocket, .cpus_per_rank = 3}, 1),
            (CpuSets{{0, 1, 2, 3, 4, 5, 6, 7}}));
}

}  // namespace
}  // namespace muster::resource
