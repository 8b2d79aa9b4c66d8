#include "resource/share.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "resource/division.h"

namespace muster::resource {
namespace {

/// Each socket has two GPUs, of types a and b. Threads are numbered as Linux does on x86.
Hardware hardware_of(std::uint32_t sockets, std::uint32_t clusters, std::uint32_t cores,
                     std::uint32_t threads) {
  Hardware hardware;
  const std::uint32_t all = sockets * clusters * cores;
  for (std::uint32_t i = 0; i < all; ++i) {
    Core core{{}, i, i / cores, i / cores, i / cores / clusters};
    for (std::uint32_t thread = 0; thread < threads; ++thread)
      core.cpus.push_back(i + thread * all);
    hardware.topology.cores.push_back(core);
  }
  for (const CpuSet& socket : hardware.topology.parts(Level::kSocket)) {
    for (const char* type : {"a", "b"})
      hardware.gpus.push_back({std::to_string(hardware.gpus.size()), type, {}, socket});
  }
  return hardware;
}

std::uint32_t from_one_to(std::size_t most) {
  return *rc::gen::resize(100, rc::gen::inRange(1U, static_cast<std::uint32_t>(most) + 1));
}

Hardware any_hardware() {
  return hardware_of(from_one_to(2), from_one_to(3), from_one_to(5), from_one_to(2));
}

TEST(Share, ANodeWithACpuForEachCoreUsesAllItsSockets) {
  const Topology all = hardware_of(2, 1, 2, 2).topology;
  EXPECT_EQ(all.first_cpus(4).cpus(), (CpuSet{0, 1, 2, 3}));
  EXPECT_EQ(all.first_cpus(6).cpus(), (CpuSet{0, 1, 2, 4, 5, 6}));
}

TEST(Share, IsWholeCoresInTheFullestClusterThatHasRoom) {
  const Hardware host = hardware_of(2, 2, 2, 2);
  EXPECT_EQ(pick(host, {}, {.cpus = 4}).cpus, (CpuSet{0, 1, 8, 9}));
  EXPECT_EQ(pick(host, {{2, 10}}, {.cpus = 2}).cpus, (CpuSet{3, 11}));
  EXPECT_EQ(pick(host, {{0, 8}}, {.cpus = 4}).cpus, (CpuSet{2, 3, 10, 11}));
  EXPECT_EQ(pick(host, {{0, 8}}, {.cpus = 8}).cpus, (CpuSet{4, 5, 6, 7, 12, 13, 14, 15}));
  EXPECT_EQ(pick(host, {{0}}, {.cpus = 1}).cpus, (CpuSet{8}));
}

TEST(Share, KeepsCpusNearItsGpus) {
  const Hardware host = hardware_of(2, 1, 4, 1);
  EXPECT_EQ(pick(host, {.gpus = {0, 1}}, {.cpus = 2, .gpus = 1}), (Share{{4, 5}, {2}}));
  Amounts both = gpu_amounts("b", 2);
  both.cpus = 4;
  EXPECT_EQ(pick(host, {}, both), (Share{{0, 1, 4, 5}, {1, 3}}));
}

TEST(Share, SpreadsOverSocketsWhenAsked) {
  EXPECT_EQ(pick(hardware_of(2, 1, 4, 1), {}, {.cpus = 4}, 2).cpus, (CpuSet{0, 1, 4, 5}));
}

RC_GTEST_PROP(Share, NoCpuOrGpuIsGivenTwiceAsJobsComeAndGo, ()) {
  const Hardware host = any_hardware();
  Amounts free = amounts_of(host.gpus);
  free.cpus = host.topology.cpu_count();
  Share taken;
  std::vector<std::pair<Share, Amounts>> jobs;
  for (int turn = 0; turn < 30; ++turn) {
    Amounts wanted = gpu_amounts(*rc::gen::element<std::string>("", "a", "b"), from_one_to(3) - 1);
    wanted.cpus = from_one_to(6);
    if (free.covers(wanted)) {
      settle_gpu_types(wanted, free);
      const Share share = pick(host, taken, wanted, from_one_to(2));
      const Hardware own = host.within(share);
      Amounts got = amounts_of(own.gpus);
      got.cpus = own.topology.cpu_count();
      RC_ASSERT(got == wanted);
      RC_ASSERT(!overlap(share.cpus, taken.cpus) && !overlap(share.gpus, taken.gpus));
      taken += share;
      free -= wanted;
      jobs.emplace_back(share, wanted);
    } else if (!jobs.empty()) {
      const auto ended = jobs.begin() + from_one_to(jobs.size()) - 1;
      taken -= ended->first;
      free += ended->second;
      jobs.erase(ended);
    }
  }
}

TEST(Division, FollowsSocketsAndClusters) {
  using CpuSets = std::vector<CpuSet>;
  const Topology host = hardware_of(2, 2, 3, 2).topology;
  const auto among = [&](std::size_t ranks) {
    return divide(host, std::vector<std::uint32_t>(ranks, 1)).value_or(CpuSets{});
  };
  EXPECT_EQ(among(2), host.parts(Level::kSocket));
  EXPECT_EQ(among(4), host.parts(Level::kNuma));
  EXPECT_EQ(among(12), host.parts(Level::kCore));
  EXPECT_EQ(among(13), CpuSets{});
  for (const CpuSet& cpus : among(8)) EXPECT_EQ(host.within(cpus).parts(Level::kNuma).size(), 1U);
}

RC_GTEST_PROP(Division, GivesEveryCpuOnceAndKeepsEachPromise, ()) {
  const Topology host = any_hardware().topology;
  std::vector<std::uint32_t> promised(from_one_to(host.cores.size()));
  const bool are_equal = *rc::gen::arbitrary<bool>();
  for (std::uint32_t& cpus : promised)
    cpus = are_equal && promised[0] != 0 ? promised[0]
                                         : from_one_to(host.cpu_count() / promised.size());
  const auto sets = divide(host, promised).value();
  RC_ASSERT(sets.size() == promised.size());
  CpuSet given;
  for (std::size_t i = 0; i < sets.size(); ++i) {
    RC_ASSERT(sets[i].size() >= promised[i] && !overlap(sets[i], given));
    add_to(given, sets[i]);
  }
  RC_ASSERT(given == host.cpus());
}

TEST(GpuBinding, ARankGetsTheGpusOnItsSocket) {
  using Positions = std::vector<GpuPositions>;
  const Gpus gpus = hardware_of(2, 1, 2, 1).gpus;
  const std::vector<CpuSet> ranks{{2}, {0}, {3}};
  EXPECT_EQ(bind_gpus({.gpus_per_rank = 1}, gpus, ranks).value(), (Positions{{2}, {0}, {3}}));
  EXPECT_EQ(bind_gpus({.is_closest = true}, gpus, ranks).value(),
            (Positions{{2, 3}, {0, 1}, {2, 3}}));
  EXPECT_FALSE(bind_gpus({.gpus_per_rank = 2}, gpus, ranks));
}

TEST(GpuType, IsTheShortNameInAProducts) {
  EXPECT_EQ(gpu_type_of("NVIDIA A100-SXM4-80GB"), "a100");
  EXPECT_EQ(gpu_type_of("Tesla V100-PCIE-32GB"), "v100");
  EXPECT_EQ(gpu_type_of("NVIDIA H100 80GB HBM3"), "h100");
  EXPECT_EQ(gpu_type_of("AMD Instinct MI250X"), "mi250x");
}

}  // namespace
}  // namespace muster::resource
