#include "os/files.h"

#include <gmock/gmock.h>
#include <unistd.h>

namespace muster::os {
namespace {

TEST(ClaimDirectory, MovesAsideWhateverHasTheNameAndFollowsNoLink) {
  const std::string top = make_private_directory("/tmp/muster-files-test.").value();
  ASSERT_TRUE(make_directories(top + "/folder/theirs", 0700));
  ASSERT_EQ(symlink("folder", (top + "/link").c_str()), 0);
  for (const std::string name : {"/link", "/folder", "/free"}) {
    EXPECT_TRUE(claim_directory(top + name));
    EXPECT_THAT(list_directory(top + name), testing::IsEmpty());
    EXPECT_EQ(read_link(top + name), "");
  }
  EXPECT_EQ(list_directory(top).size(), 5U);
  remove_tree(top);
}

}  // namespace
}  // namespace muster::os
