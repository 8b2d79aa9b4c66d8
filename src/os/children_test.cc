#include "os/children.h"

#include <gtest/gtest.h>
#include <unistd.h>

namespace muster::os {
namespace {

/// Lets a child go on once it is overdue, and gives what it then says on stderr.
std::string said_after_its_limit(Children::Overdue overdue) {
  EventLoop loop;
  Children children(loop);
  auto gate = make_pipe();
  auto errors = make_pipe();
  int calls = 0;
  children.capture(
      {.arguments = {"sh", "-c", "read -r line; echo late; echo alive >&2"},
       .fds = {{STDIN_FILENO, gate->read.get()}, {STDERR_FILENO, errors->write.get()}}},
      1ms,
      [&](const std::optional<std::string>& output) {
        EXPECT_FALSE(output);
        ++calls;
        gate->write.close();
      },
      overdue);
  errors->write.close();
  std::string said;
  const auto readable = loop.when_readable(errors->read.get(), [&] {
    if (read_some(errors->read.get(), said) == ReadStatus::kEnd) loop.stop();
  });
  loop.run();
  EXPECT_EQ(calls, 1);
  return said;
}

TEST(Children, AnOverdueChildIsKilledOrLeftToEnd) {
  EXPECT_EQ(said_after_its_limit(Children::Overdue::kKilled), "");
  EXPECT_EQ(said_after_its_limit(Children::Overdue::kLeftToEnd), "alive\n");
}

}  // namespace
}  // namespace muster::os
