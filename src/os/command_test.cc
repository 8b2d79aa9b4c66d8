#include "os/command.h"

#include <gmock/gmock.h>
#include <unistd.h>

namespace muster::os {
namespace {

using testing::HasSubstr;

TEST(Command, GivesBothStreamsAndTheStatus) {
  const auto input = make_memory_file("in");
  const auto result = run_command({.arguments = {"sh", "-c", "cat; pwd; echo $A >&2; exit 3"},
                                   .environment = {{"A", "b"}},
                                   .directory = "/usr",
                                   .fds = {{STDIN_FILENO, input->get()}}},
                                  1min);
  EXPECT_EQ(result->output, "in/usr\n");
  EXPECT_EQ(result->errors, "b\n");
  EXPECT_EQ(result->status.code, 3);
}

TEST(Command, SaysWhyAProgramCannotStart) {
  EXPECT_THAT(run_command({.arguments = {"/etc/passwd"}}, 1min).error().cause,
              HasSubstr("Permission denied"));
  EXPECT_THAT(run_command({.arguments = {"no-such-program"}}, 1min).error().cause,
              HasSubstr("not on the PATH"));
}

TEST(Command, GivesUpAtTheLimit) {
  EXPECT_THAT(run_command({.arguments = {"sleep", "600"}}, 10ms).error().cause,
              HasSubstr("did not finish in 10ms"));
}

}  // namespace
}  // namespace muster::os
