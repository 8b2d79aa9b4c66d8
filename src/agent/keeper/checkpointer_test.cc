#include "agent/keeper/checkpointer.h"

#include <gmock/gmock.h>

#include <vector>

#include "wire/codec.h"

namespace muster::agent {
namespace {

TEST(Checkpointer, HearsTheLastNewsThoughARequestWasLeftUnread) {
  using Heard = checkpoint::News::Kind;
  os::EventLoop loop;
  std::vector<Heard> heard;
  Checkpointer link(loop, [&](const checkpoint::News& news) { heard.push_back(news.kind); });
  auto theirs = link.open();
  ASSERT_TRUE(theirs);
  link.send({.is_final = true});
  const checkpoint::News last{.kind = Heard::kCannotStart};
  ASSERT_TRUE(os::write_all(theirs->get(), wire::encode(last)));
  theirs->close();
  link.poll();
  EXPECT_EQ(heard, std::vector{Heard::kCannotStart});
}

}  // namespace
}  // namespace muster::agent
