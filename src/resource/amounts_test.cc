#include "resource/amounts.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace muster::resource {
namespace {

Amounts some_amounts() {
  const auto count = [] { return *rc::gen::inRange<std::uint64_t>(0, 4); };
  Amounts amounts{count(), count(), count()};
  for (const char* name : {"fpga", "gpu:a100", "matlab"}) {
    if (const std::uint64_t found = count()) amounts.named.push_back({name, found});
  }
  return amounts;
}

RC_GTEST_PROP(Amounts, WhatIsAddedCanBeTakenAway, ()) {
  const Amounts before = some_amounts();
  const Amounts more = some_amounts();
  Amounts sum = before;
  sum += more;
  RC_ASSERT(sum.covers(before) && sum.covers(more));
  RC_ASSERT((sum -= more) == before);
  RC_ASSERT((sum += before) == before * 2);
}

RC_GTEST_PROP(Amounts, CoveringAgreesWithTheLeastAndTheMost, ()) {
  const Amounts a = some_amounts();
  Amounts b = some_amounts();
  const bool covers = a.covers(b);
  RC_ASSERT(covers == (least_of(a, b) == b));
  RC_ASSERT(covers == (most_of(a, b) == a));
  RC_ASSERT(covers == ((b -= a) == Amounts{}));
}

TEST(StatedAmounts, AStatedZeroCountsAndSilenceDoesNot) {
  const StatedAmounts stated{.gpus = 0, .named = {{"fpga", 0}, {"matlab", 5}}};
  EXPECT_EQ(stated.or_else({8, 100, 4, {{"disk", 7}, {"fpga", 2}}}),
            (Amounts{8, 100, 0, {{"disk", 7}, {"matlab", 5}}}));
  EXPECT_FALSE(find_excess(stated, {.gpus = 1}, {.cpus = 1000, .named = {{"matlab", 5}}}));
  EXPECT_EQ(find_excess(stated, {}, {.gpus = 1})->unit, "GPU");
  EXPECT_EQ(find_excess(stated, {.named = {{"matlab", 4}}}, {.named = {{"matlab", 2}}})->held, 4U);
}

}  // namespace
}  // namespace muster::resource
