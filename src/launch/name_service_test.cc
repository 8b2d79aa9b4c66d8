#include "launch/name_service.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::launch {
namespace {

const wire::Answer& answer_in(const Outbox& outbox, std::size_t position = 0) {
  return std::get<wire::Answer>(outbox.at(position).message);
}

TEST(NameService, ANameIsPublishedOnceUntilItIsWithdrawn) {
  NameService names;
  const wire::Publish publish{.entries = {{"farm", "port"}}};
  EXPECT_TRUE(answer_in(names.on({}, publish)).ok);
  EXPECT_FALSE(answer_in(names.on({}, publish)).ok);
  EXPECT_EQ(answer_in(names.on({}, wire::Lookup{.keys = {"farm"}})).entries.at(0).value, "port");
  EXPECT_TRUE(answer_in(names.on({}, wire::Unpublish{.keys = {"farm"}})).ok);
  EXPECT_FALSE(answer_in(names.on({}, wire::Lookup{.keys = {"farm"}})).ok);
}

TEST(NameService, AValueToBeReadOnceGoesToOneWaiter) {
  NameService names;
  const wire::Lookup lookup{.keys = {"key"}, .wait = true};
  EXPECT_TRUE(names.on(HostId{1}, lookup).empty());
  EXPECT_TRUE(names.on(HostId{2}, lookup).empty());
  const Outbox outbox =
      names.on({}, wire::Publish{.entries = {{.key = "key", .value = "v", .read_once = true}}});
  ASSERT_EQ(outbox.size(), 2U);
  EXPECT_EQ(outbox[1].to, std::vector{HostId{1}});
  EXPECT_EQ(answer_in(outbox, 1).entries.at(0).value, "v");
}

}  // namespace
}  // namespace muster::launch
