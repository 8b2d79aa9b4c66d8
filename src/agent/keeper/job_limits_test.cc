#include "agent/keeper/job_limits.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

namespace muster::agent {
namespace {

using SoftAndHard = std::pair<std::uint64_t, std::uint64_t>;

/// The keeper's own limits are 100 and 1,000.
SoftAndHard limit_of(int resource, os::ConfiguredLimit configured,
                     std::optional<std::uint64_t> submitted, bool dumps_core = false) {
  std::vector<os::ResourceLimit> asked;
  if (submitted) asked.push_back({resource, *submitted, RLIM_INFINITY});
  const os::ResourceLimit limit =
      job_limits({{resource, 100, 1000}}, {{resource, configured}}, asked, dumps_core).at(0);
  return {limit.soft, limit.hard};
}

TEST(JobLimits, AreTheSubmittersWithinTheNodes) {
  EXPECT_EQ(limit_of(RLIMIT_STACK, {}, 5), SoftAndHard(5, 1000));
  EXPECT_EQ(limit_of(RLIMIT_STACK, {}, RLIM_INFINITY), SoftAndHard(1000, 1000));
  EXPECT_EQ(limit_of(RLIMIT_STACK, {.hard = 50}, 70), SoftAndHard(50, 50));
  EXPECT_EQ(limit_of(RLIMIT_STACK, {.hard = 5000}, 3000), SoftAndHard(3000, 5000));
}

TEST(JobLimits, AreNoLowerThanTheNodeSetsThem) {
  EXPECT_EQ(limit_of(RLIMIT_STACK, {.soft = 70}, 5), SoftAndHard(70, 1000));
  EXPECT_EQ(limit_of(RLIMIT_STACK, {.soft = 70}, std::nullopt), SoftAndHard(70, 1000));
  EXPECT_EQ(limit_of(RLIMIT_MEMLOCK, {}, 5), SoftAndHard(100, 1000));
  EXPECT_EQ(limit_of(RLIMIT_NOFILE, {RLIM_INFINITY, RLIM_INFINITY}, 5),
            SoftAndHard(1 << 20, 1 << 20));
}

TEST(JobLimits, AllowACoreOnlyOnRequest) {
  EXPECT_EQ(limit_of(RLIMIT_CORE, {.soft = 70}, std::nullopt), SoftAndHard(0, 1000));
  EXPECT_EQ(limit_of(RLIMIT_CORE, {.hard = 70}, std::nullopt, true), SoftAndHard(70, 70));
}

}  // namespace
}  // namespace muster::agent
