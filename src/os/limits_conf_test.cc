#include "os/limits_conf.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>
#include <sys/resource.h>

namespace muster::os {
namespace {

ConfiguredLimits limits_of_ada(std::string_view text, uid_t uid = 1000) {
  return parse_limits_conf(text, {uid, 100, "ada"},
                           [](std::string_view group) { return group == "chem" || group == "7"; });
}

TEST(LimitsConf, TheUserBeatsAGroupWhichBeatsEverybodyInAnyOrder) {
  Strings lines{"* - nofile 1", "@chem hard nofile 2", "ada soft nofile 3", "bob - nofile 4"};
  do {
    EXPECT_EQ(limits_of_ada(join(lines, "\n"))[RLIMIT_NOFILE], (ConfiguredLimit{3, 2}));
  } while (std::ranges::next_permutation(lines).found);
  EXPECT_EQ(limits_of_ada("* - nproc 9\n* - nproc 5")[RLIMIT_NPROC].hard, 5U);
}

TEST(LimitsConf, GivesTheKernelsUnits) {
  auto limits = limits_of_ada(
      "*\thard\tSTACK\t8 # KiB\r\n* soft cpu 2\n* - memlock Unlimited\r\n* - nice -5\n"
      "* - as 99999999999999999");
  EXPECT_EQ(limits[RLIMIT_STACK], (ConfiguredLimit{std::nullopt, 8192}));
  EXPECT_EQ(limits[RLIMIT_CPU].soft, 120U);
  EXPECT_EQ(limits[RLIMIT_MEMLOCK].soft, RLIM_INFINITY);
  EXPECT_EQ(limits[RLIMIT_NICE].hard, 25U);
  EXPECT_EQ(limits[RLIMIT_AS].hard, RLIM_INFINITY);
}

TEST(LimitsConf, KnowsRangesOfUsersAndGroups) {
  for (const char* domain : {"1000:", ":1000", "500:1000", "@50:200", "@:7"})
    EXPECT_EQ(limits_of_ada(std::string(domain) + " - locks 1").size(), 1U) << domain;
  for (const char* domain : {"1001:", ":999", "1:999", "@1:50", "@:8", "%chem", ":", "1:x"})
    EXPECT_EQ(limits_of_ada(std::string(domain) + " - locks 1").size(), 0U) << domain;
}

TEST(LimitsConf, SparesRootAndThoseWhoAreExempt) {
  EXPECT_TRUE(limits_of_ada("* - nproc 5\n@chem - nofile 5", 0).empty());
  EXPECT_TRUE(limits_of_ada("* - nproc 5\n@chem -").empty());
}

RC_GTEST_PROP(LimitsConf, NoNonsenseUndoesAGoodLine, ()) {
  const auto word = rc::gen::oneOf(rc::gen::elementOf(Strings{"*", "@", "@:", ":", "-", "soft",
                                                              "nproc", "nice", "-1", "#", "\n"}),
                                   rc::gen::arbitrary<std::string>());
  const std::string noise = join(*rc::gen::container<Strings>(word), " ");
  RC_ASSERT(limits_of_ada("ada hard nofile 7\n" + noise)[RLIMIT_NOFILE].hard.value_or(0) == 7U);
}

}  // namespace
}  // namespace muster::os
