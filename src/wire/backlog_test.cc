#include "wire/backlog.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>

namespace muster::wire {
namespace {

TEST(Backlog, DeliversEachPacketOnceAndInOrderHoweverOftenThePathBreaks) {
  for (unsigned seed = 1; seed <= 200; ++seed) {
    std::minstd_rand random(seed);
    Backlog sender;
    Backlog receiver;
    std::deque<Packet> path;
    std::uint32_t sent = 0;
    std::uint32_t delivered = 0;
    const auto deliver = [&] {
      ASSERT_EQ(std::get<Credit>(unpack(path.front()).value()).bytes, delivered++);
      if (const auto received = receiver.on_arrived(path.front())) {
        EXPECT_TRUE(sender.on(*received).empty());
      }
      path.pop_front();
    };
    const auto mend = [&] {
      const auto again = sender.on(receiver.resumption());
      path.assign(again.begin(), again.end());
    };
    for (int step = 0; step < 500; ++step) {
      const auto choice = random() % 20;
      if (choice < 9) {
        if (const Packet packet = pack(Credit{sent++}); sender.add(packet)) path.push_back(packet);
      } else if (choice == 9) {
        sender.on_broken();
        path.resize(random() % (path.size() + 1));
      } else if (choice == 10) {
        mend();
      } else if (!path.empty()) {
        deliver();
      }
    }
    mend();
    while (!path.empty() && !HasFailure()) deliver();
    EXPECT_EQ(delivered, sent);
    EXPECT_LE(sender.on({0, /*resumes=*/true}).size(), 32U);
  }
}

}  // namespace
}  // namespace muster::wire
