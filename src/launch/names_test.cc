#include "launch/names.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::launch {
namespace {

const wire::Answer& answer_in(const Letters& letters, std::size_t position = 0) {
  return std::get<wire::Answer>(letters.at(position).message);
}

TEST(Names, ANameIsPublishedOnceUntilItIsWithdrawn) {
  Names names;
  const wire::Publish publish{.entries = {{"farm", "port"}}};
  EXPECT_TRUE(answer_in(names.on({}, publish)).ok);
  EXPECT_FALSE(answer_in(names.on({}, publish)).ok);
  EXPECT_EQ(answer_in(names.on({}, wire::Lookup{.keys = {"farm"}})).entries.at(0).value, "port");
  EXPECT_TRUE(answer_in(names.on({}, wire::Unpublish{.keys = {"farm"}})).ok);
  EXPECT_FALSE(answer_in(names.on({}, wire::Lookup{.keys = {"farm"}})).ok);
}

TEST(Names, AValueToBeReadOnceGoesToOneWaiter) {
  Names names;
  const wire::Lookup lookup{.keys = {"key"}, .wait = true};
  EXPECT_TRUE(names.on(HostId{1}, lookup).empty());
  EXPECT_TRUE(names.on(HostId{2}, lookup).empty());
  const Letters letters =
      names.on({}, wire::Publish{.entries = {{.key = "key", .value = "v", .read_once = true}}});
  ASSERT_EQ(letters.size(), 2U);
  EXPECT_EQ(letters[1].to, std::vector{HostId{1}});
  EXPECT_EQ(answer_in(letters, 1).entries.at(0).value, "v");
}

}  // namespace
}  // namespace muster::launch
