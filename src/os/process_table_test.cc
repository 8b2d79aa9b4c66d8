#include "os/process_table.h"

#include <gmock/gmock.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "os/process.h"

namespace muster::os {
namespace {

TEST(ProcessTable, ReadsPastAnAwkwardName) {
  prctl(PR_SET_NAME, "a) Z 1 (b");
  EXPECT_EQ(status_of(getpid())->name, "a) Z 1 (b");
  EXPECT_EQ(status_of(getpid())->parent, getppid());
}

TEST(ProcessTable, FindsALabelOnlyAtTheStartOfALine) {
  constexpr std::string_view kLines = "NoUid: 1\nUid:\t7\t8\nVmRSS:\t   12 kB\n";
  EXPECT_EQ(word_after(kLines, "Uid:"), "7");
  EXPECT_EQ(word_after(kLines, "Gid:"), "");
  EXPECT_EQ(count_in(kLines, "VmRSS:"), 12U);
}

TEST(ProcessTable, FindsAChild) {
  const pid_t child = *start({.arguments = {"sleep", "600"}});
  EXPECT_THAT(ProcessTable().descendants_of(getpid()), testing::Contains(child));
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  EXPECT_EQ(status_of(child), std::nullopt);
}

}  // namespace
}  // namespace muster::os
