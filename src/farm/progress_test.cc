#include "farm/progress.h"

#include <gtest/gtest.h>

namespace muster::farm {
namespace {

TEST(Progress, EstimatesFromThisRunsPaceOnceItHasHosts) {
  Progress progress;
  progress.note(0s, {.tasks = 100, .done = 40});
  progress.note(1h, {.tasks = 100, .done = 40});
  EXPECT_EQ(progress.line(0), "40 of 100 done, waiting for hosts");
  progress.note(1h + 10s, {.tasks = 100, .done = 49, .failed = 1, .hosts = 2});
  EXPECT_EQ(progress.line(63), "[#####-----] 49 of 100 done, 1 failed, 2 hosts, about 50s left");
  for (std::size_t columns = 1; columns < 200; ++columns) {
    EXPECT_LT(progress.line(columns).size(), columns);
  }
}

}  // namespace
}  // namespace muster::farm
