#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "schedule/steps/step_layout.h"

namespace muster::schedule {
namespace {

using testing::ElementsAre;
using Counts = std::vector<std::uint32_t>;

const std::vector<dialect::NodeShare> kAllocation{{"a", 4, 4}, {"b", 2, 2}};

/// The tasks on each node. Empty if the step must wait.
Counts lay_out(const model::JobSpec& stated,
               const model::JobSpec& job = {.components = {{.tasks = 6}}},
               const Counts& free = {4, 2}) {
  Counts tasks;
  const auto layout = lay_out_step({stated}, job, kAllocation, free).value();
  for (const dialect::NodeShare& share : layout.value_or(StepLayout{}).shares)
    tasks.push_back(share.tasks);
  return tasks;
}

TEST(Step, TakesFromItsJobWhatItLeavesUnstated) {
  EXPECT_THAT(lay_out({}), ElementsAre(4, 2));
  EXPECT_THAT(lay_out({}, {.components = {{.nodes = 2}}}), ElementsAre(1, 1));
  EXPECT_THAT(lay_out({.components = {{.nodes = 1}}}), ElementsAre(4, 0));
  EXPECT_THAT(lay_out({.components = {{.tasks = 3}}}), ElementsAre(2, 1));
  EXPECT_THAT(lay_out({.components = {{.only_nodes = {"b"}}}}), ElementsAre(0, 2));
}

TEST(Step, WaitsForBusyCpusAndIsRefusedThoseThatTheJobLacks) {
  EXPECT_THAT(lay_out({.components = {{.tasks = 2}}}, {}, {0, 2}), ElementsAre(0, 2));
  EXPECT_THAT(lay_out({.components = {{.tasks = 3}}}, {}, {0, 2}), testing::IsEmpty());
  EXPECT_FALSE(lay_out_step({{.components = {{.tasks = 7}}}}, {}, kAllocation, Counts{4, 2}));
}

RC_GTEST_PROP(Step, NeverTakesABusyCpuOrLosesATask, ()) {
  const Counts free{*rc::gen::inRange(0U, 5U), *rc::gen::inRange(0U, 3U)};
  const model::JobSpec stated{.components = {{.tasks = *rc::gen::inRange(1U, 4U),
                                              .cpus_per_task = *rc::gen::inRange(1U, 3U)}}};
  const Counts tasks = lay_out(stated, {}, free);
  const std::uint32_t each = *stated.first().cpus_per_task;
  RC_ASSERT(tasks.empty() == (free[0] / each + free[1] / each < stated.first().tasks));
  RC_ASSERT((tasks.empty() || (tasks[0] + tasks[1] == stated.first().tasks &&
                               tasks[0] * each <= free[0] && tasks[1] * each <= free[1])));
}

TEST(MultiProg, NeighboursWithOneCommandAreOneProgram) {
  const auto programs = parse_multi_prog("# c\n0,3 boss %t/%o\r\n* work\n", "f", 4).value();
  ASSERT_EQ(programs.size(), 3U);
  EXPECT_EQ(programs[1].ranks, 2U);
  EXPECT_THAT(programs[2].arguments, ElementsAre("boss", "3/1"));
  EXPECT_FALSE(parse_multi_prog("0 x\n", "f", 2));
}

}  // namespace
}  // namespace muster::schedule
