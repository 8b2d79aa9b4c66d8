#include "protocol/folded_allocation.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "wire/codec.h"

namespace muster::protocol {
namespace {

RC_GTEST_PROP(FoldedAllocation, ArrivesWholeAndInOrder, ()) {
  model::Allocation allocation;
  for (const int node : *rc::gen::unique<std::vector<int>>(rc::gen::inRange(0, 1000))) {
    allocation.push_back(
        {fmt::format("{}{:0{}}", *rc::gen::element('n', 'n', 'g'), node, *rc::gen::element(1, 3)),
         *rc::gen::element(1U, 1U, 1U, 2U)});
  }
  const auto arrived = wire::decode<FoldedAllocation>(wire::encode(FoldedAllocation(allocation)));
  RC_ASSERT(arrived.has_value());
  RC_ASSERT(arrived->unfolded() == allocation);
}

TEST(FoldedAllocation, DoesNotGrowWithNodesThatAreAlike) {
  model::Allocation allocation;
  for (int node = 1; node <= 10'000; ++node) allocation.push_back({fmt::format("n{}", node), 8});
  EXPECT_LT(wire::encode(FoldedAllocation(allocation)).size(), 100U);
}

}  // namespace
}  // namespace muster::protocol
