#include "agent/keeper/memory_watch.h"

#include <gtest/gtest.h>

#include "agent/assignment_fixture.h"

namespace muster::agent {
namespace {

/// Empty if the job has only itself to blame.
std::string excuse_for(std::uint64_t asked_mib, MemoryCounts counts) {
  const auto failure = undeserved_kill({start_of({.cpus = 2, .memory_mib = asked_mib})}, counts);
  return failure ? failure->verdict.summary : "";
}

TEST(MemoryKills, AreTheNodesFaultWithinTheRequestEvenIfTheCacheHasFilledIt) {
  EXPECT_EQ(excuse_for(300, {.peak_bytes_with_cache = 300 * kMiB, .kills = 1}),
            "n1 ran out of memory and killed it, though it was within its 300.0 MiB");
  EXPECT_EQ(excuse_for(300, {.kills = 1, .has_outgrown_limit = true}), "");
  EXPECT_EQ(excuse_for(300, {}), "");
}

TEST(MemoryKills, AreExcusedWithNoRequestOnlyForAJobThatIsKnownToBeSmall) {
  EXPECT_NE(excuse_for(0, {.peak_bytes_with_cache = 300 * kMiB, .kills = 1}), "");
  EXPECT_EQ(excuse_for(0, {.peak_bytes_with_cache = 500 * kMiB, .kills = 1}), "");
  EXPECT_EQ(excuse_for(0, {.used_bytes = kMiB, .kills = 1}), "");
}

}  // namespace
}  // namespace muster::agent
