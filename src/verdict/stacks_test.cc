#include "verdict/stacks.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "verdict/frames.h"

namespace muster::verdict {
namespace {

RankSample sample(std::uint32_t rank, Stack stack) {
  return {.process = {{}, Rank{rank}}, .stack = std::move(stack)};
}

Stack in_barrier(const char* innermost) {
  return {{.function = innermost, .module = "libucp.so"},
          {.function = "PMPI_Barrier", .module = "libmpi.so.12"},
          {.function = "main", .file = "a.c", .line = 9}};
}

const Stack kReading{{.function = "read", .module = "libc.so.6"},
                     {.function = "main", .file = "a.c", .line = 5}};

TEST(Stacks, RanksInTheSameCallMergeWhereverTheyAreInsideIt) {
  const auto groups = merge_stacks(std::vector{sample(0, in_barrier("poll")), sample(1, kReading),
                                               sample(2, in_barrier("spin"))});
  ASSERT_EQ(groups.size(), 2U);
  EXPECT_EQ(name_ranks(groups[1].processes), "ranks 0,2");
  EXPECT_EQ(odd_one_out(groups), (ProcessId{{}, Rank{1}}));
}

TEST(Stacks, NobodyIsSingledOutAmongSeveralThatAreOutsideMpi) {
  EXPECT_FALSE(odd_one_out(merge_stacks(
      std::vector{sample(0, in_barrier("poll")), sample(1, kReading), sample(2, kReading)})));
}

TEST(Stacks, TheProgramsFrameIsBeyondTheLibraries) {
  EXPECT_EQ(program_frame(kReading)->text(), "main at a.c:5");
  EXPECT_EQ(program_frame(in_barrier("poll"))->text(), "main at a.c:9");
}

}  // namespace
}  // namespace muster::verdict
