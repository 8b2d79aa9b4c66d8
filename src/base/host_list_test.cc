#include "base/host_list.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <set>

namespace muster {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(HostList, ExpandsRangesInOrderAndKeepsPadding) {
  EXPECT_THAT(
      *expand_hosts("b,n[09-11,3],r[1-2]x[1-2]-ib"),
      ElementsAre("b", "n09", "n10", "n11", "n3", "r1x1-ib", "r1x2-ib", "r2x1-ib", "r2x2-ib"));
}

TEST(HostList, RefusesMalformedRanges) {
  for (const char* list : {"n[1-", "n]", "n[]", "n[3-1]", "n[a]", "n[1-]", "n[1,,2]", "n[[1]]"}) {
    EXPECT_FALSE(expand_hosts(list)) << list;
  }
}

TEST(HostList, RefusesHugeListsWithoutBuildingThem) {
  EXPECT_THAT(expand_hosts("n[1-999999999]").error().cause, HasSubstr("limit"));
  EXPECT_THAT(expand_hosts("a[1-999]b[1-999]c[1-999]").error().cause, HasSubstr("limit"));
}

TEST(HostList, FoldsAtTheNumberThatVaries) {
  EXPECT_EQ(fold_hosts(Strings{"n10", "n9", "n", "n8", "n12", "n9"}), "n[8-10,12],n");
  EXPECT_EQ(fold_hosts(Strings{"c1-002-ib0", "c1-003-ib0"}), "c1-[002-003]-ib0");
}

RC_GTEST_PROP(HostList, FoldingLosesNothing, ()) {
  const auto name = rc::gen::nonEmpty(
      rc::gen::resize(5, rc::gen::container<std::string>(rc::gen::element('n', '0', '1', '9'))));
  const auto names = *rc::gen::container<Strings>(name);
  const Strings back = *expand_hosts(fold_hosts(names));
  RC_ASSERT(std::multiset(back.begin(), back.end()).size() ==
            std::set(names.begin(), names.end()).size());
  RC_ASSERT(std::set(back.begin(), back.end()) == std::set(names.begin(), names.end()));
}

RC_GTEST_PROP(HostList, NumbersSurviveFolding, ()) {
  const auto numbers = *rc::gen::container<std::set<std::uint32_t>>(rc::gen::inRange(0U, 120U));
  const std::vector sorted(numbers.begin(), numbers.end());
  RC_ASSERT(expand_numbers(fold_numbers(sorted)) == sorted);
}

TEST(HostList, ShortNamesKeepAddressesWhole) {
  EXPECT_EQ(short_host_name("n1.example.org"), "n1");
  EXPECT_EQ(short_host_name("127.0.0.1"), "127.0.0.1");
}

}  // namespace
}  // namespace muster
