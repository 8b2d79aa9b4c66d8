#include "base/mount_table.h"

#include <gtest/gtest.h>

namespace muster {
namespace {

TEST(MountTable, ReadsTheTopMountAtEachPath) {
  const auto mounts = parse_mounts(
      "31 1 0:40 / /my\\040data rw shared:4 - autofs auto.data rw,fd=5\n"
      "32 31 0:41 /a\\040b /my\\040data ro shared:5 master:2 - nfs4 files:/data rw,vers=4.2\n"
      "cut short\n"
      "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n");
  ASSERT_EQ(mounts.size(), 2U);
  EXPECT_TRUE(mounts[0].is_local_disk() && mounts[0].is_writable);
  EXPECT_EQ(mounts[1].device, "0:41");
  EXPECT_EQ(mounts[1].root, "/a b");
  EXPECT_EQ(mounts[1].path, "/my data");
  EXPECT_EQ(mounts[1].options, "rw,vers=4.2");
  EXPECT_TRUE(mounts[1].is_network());
  EXPECT_FALSE(mounts[1].is_writable);
}

}  // namespace
}  // namespace muster
