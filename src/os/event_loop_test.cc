#include "os/event_loop.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "os/fd.h"

namespace muster::os {
namespace {

TEST(EventLoop, CallsBackForAsLongAsThereIsData) {
  EventLoop loop;
  const auto pipe = make_pipe();
  ASSERT_TRUE(write_all(pipe->write.get(), "abc"));
  std::string seen;
  Subscription readable = loop.when_readable(pipe->read.get(), [&] {
    char byte = 0;
    ASSERT_EQ(read(pipe->read.get(), &byte, 1), 1);
    seen += byte;
    if (byte != 'c') return;
    readable.cancel();
    loop.stop();
  });
  loop.run();
  EXPECT_EQ(seen, "abc");
}

TEST(EventLoop, ACancelledTimerNeverFiresEvenIfItWasDue) {
  EventLoop loop;
  Subscription second;
  const Subscription first = loop.after(0ms, [&] { second.cancel(); });
  second = loop.after(0ms, [] { FAIL(); });
  const Subscription last = loop.after(1ms, [&] { loop.stop(); });
  loop.run();
  EXPECT_FALSE(first);
}

}  // namespace
}  // namespace muster::os
