#include "launch/labeller.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::launch {
namespace {

TEST(Labeller, LabelsEachLineOnceAndEachRedrawing) {
  Labeller labeller;
  EXPECT_EQ(labeller.label({.bytes = "a\r\nb"}), "[0] a\r\n[0] b");
  EXPECT_EQ(labeller.label({.bytes = "c\r9%"}), "c\r[0] 9%");
}

TEST(Labeller, NeverLetsOneRankFinishAnothersLine) {
  Labeller labeller;
  labeller.label({.bytes = "name? "});
  EXPECT_EQ(labeller.label({.process = {WorldId{2}, Rank{1}}, .bytes = "x\n"}), "\n[2:1] x\n");
}

}  // namespace
}  // namespace muster::launch
