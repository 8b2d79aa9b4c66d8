#include "shepherd/pinning.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <set>

namespace muster::shepherd {
namespace {

/// On two cores, of which CPUs 0 and 2 are the first.
std::optional<std::string> pile_up(const std::vector<os::Cpus>& ranks) {
  return find_pile_up(ranks, {0, 1, 2, 3}, [](const os::Cpus& cpus) {
    std::set<std::uint32_t> cores;
    for (const std::uint32_t cpu : cpus) cores.insert(cpu % 2);
    return static_cast<std::uint32_t>(cores.size());
  });
}

TEST(Pinning, RanksThatShareACoreWhileAnotherIdles) {
  EXPECT_EQ(pile_up({{0, 2}, {0, 2}}),
            "2 ranks are pinned to one core (CPUs 0,2), and none runs on CPUs 1,3");
}

TEST(Pinning, CrowdingWithNoIdleCoreIsFine) {
  EXPECT_FALSE(pile_up({{0, 2}, {0, 2}, {1, 3}}));
  EXPECT_FALSE(pile_up({{0, 1}, {0, 1}}));
}

}  // namespace
}  // namespace muster::shepherd
