#include "agent/checks/node_pace.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "agent/blocked.h"

namespace muster::agent {
namespace {

class NodePaces : public testing::Test {
 protected:
  using Readings = std::vector<health::Reading>;

  /// As "1 frozen, 2 frozen".
  std::string orders_after(const Readings& readings) {
    pace_.on_readings(readings);
    Strings told;
    for (const protocol::SetPace& order : pace_.take_orders(running_))
      told.push_back(fmt::format("{} {}", number(order.id.job), label(order.pace)));
    return join(told, ", ");
  }

  const Readings kRoomy{{"space", "/a"}};
  const Readings kFull{{"space", "/a", health::Status::kFailing, "", health::Need::kFreeze}};
  const Readings kUnread{{"space", "/a", health::Status::kPending}};
  const Readings kHung{kUnread[0], {"mount-hang", "/a", health::Status::kFailing}};
  std::vector<protocol::AttemptId> running_{{JobId{1}}, {JobId{2}}};
  NodePace pace_;
};

TEST_F(NodePaces, ThawsWhatAnEarlierAgentFrozeOnlyOnceEveryDiskHasAnswered) {
  EXPECT_EQ(orders_after(kUnread), "");
  EXPECT_EQ(orders_after(kRoomy), "1 full, 2 full");
  EXPECT_EQ(orders_after(kRoomy), "");
}

TEST_F(NodePaces, KeepsJobsFrozenForAFullDiskThatThenHangsAndFreezesANewOne) {
  EXPECT_EQ(orders_after(kFull), "1 frozen, 2 frozen");
  running_.push_back({JobId{3}});
  EXPECT_EQ(orders_after(kHung), "3 frozen");
  pace_.on_blocked(running_[0]);
  EXPECT_TRUE(pace_.stalled_jobs().empty());
  EXPECT_EQ(orders_after(kRoomy), "1 full, 2 full, 3 full");
}

TEST_F(NodePaces, StallsOnlyTheBlockedAndOnlyWhileAMountHangs) {
  orders_after(kRoomy);
  pace_.on_blocked(running_[0]);
  EXPECT_EQ(orders_after(kHung), "");
  pace_.on_blocked(running_[1]);
  EXPECT_EQ(orders_after(kHung), "2 stalled");
  EXPECT_THAT(pace_.stalled_jobs(), testing::ElementsAre(testing::Pair(JobId{2}, "/a")));
  EXPECT_EQ(orders_after(kRoomy), "2 full");
}

TEST(Blocked, IsNotMerelyAsleep) {
  EXPECT_TRUE(is_blocked('D', "rpc_wait_bit_killable"));
  EXPECT_TRUE(is_blocked('S', "request_wait_answer"));
  EXPECT_FALSE(is_blocked('S', "hrtimer_nanosleep"));
  EXPECT_FALSE(is_blocked('R', "0"));
}

}  // namespace
}  // namespace muster::agent
