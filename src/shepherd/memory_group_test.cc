#include "shepherd/memory_group.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "os/files.h"

namespace muster::shepherd {
namespace {

/// Plain files in the layout of /sys/fs/cgroup.
class MemoryGroups : public testing::Test {
 protected:
  ~MemoryGroups() override { os::remove_tree(root_); }
  void put(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories(folder_of(root_ + name));
    ASSERT_TRUE(os::write_file(root_ + name, text));
  }

  std::string root_ = *os::make_private_directory("/tmp/muster-memory-test.");
};

TEST_F(MemoryGroups, AreWithinTheirLimitOnlyIfItIsTheirOwnAndWasNeverReached) {
  put("/job/memory.max", "4096\n");
  put("/job/step/memory.max", "4096\n");
  for (const char* file : {"/job/memory.events", "/job/step/memory.events"})
    put(file, "max 9\noom 0\noom_kill 1\n");
  EXPECT_TRUE(MemoryGroup("0::/job\n", root_).is_within_own_limit());
  EXPECT_FALSE(MemoryGroup("0::/job/step\n", root_).is_within_own_limit());
  put("/job/memory.events", "max 9\noom 1\noom_kill 1\n");
  EXPECT_FALSE(MemoryGroup("0::/job\n", root_).is_within_own_limit());
}

TEST_F(MemoryGroups, AreBoundByTheLeastLimitAbove) {
  put("/job/memory.max", "4096\n");
  put("/job/step/memory.max", "8192\n");
  put("/job/step/task/memory.max", "max\n");
  const MemoryGroup group("0::/job/step/task\n", root_);
  EXPECT_EQ(group.limit_bytes(), 4096U);
  EXPECT_EQ(group.events_file(), root_ + "/job/step/task/memory.events");
  EXPECT_FALSE(MemoryGroup("0::/\n", root_).limit_bytes());
}

TEST_F(MemoryGroups, AreOfVersion1WhereThatHasTheController) {
  put("/memory/memory.limit_in_bytes", "9223372036854771712\n");
  put("/memory/job/memory.limit_in_bytes", "4096\n");
  const MemoryGroup group("0::/other\n4:cpu,memory:/job\n3:cpuset:/\n", root_);
  EXPECT_EQ(group.limit_bytes(), 4096U);
  EXPECT_EQ(group.events_file(), root_ + "/memory/job/memory.oom_control");
  EXPECT_FALSE(MemoryGroup("4:memory:/\n", root_).limit_bytes());
}

}  // namespace
}  // namespace muster::shepherd
