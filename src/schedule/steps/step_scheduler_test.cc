#include "schedule/steps/step_scheduler.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "base/text.h"
#include "schedule/steps/multi_prog.h"

namespace muster::schedule {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Over = dialect::slurm::Distribution::Over;

/// A job on node a, with 4 CPUs, 400 MiB and 2 GPUs, and on node b, with half of each.
StepScheduler two_nodes(const model::Component& job = {.tasks = 6}) {
  return {{.components = {job}},
          {{"a", 4, {4, 400, 2}}, {"b", 2, {2, 200, 1}}},
          {{resource::Topology::flat(4), true, {{"0"}, {"1"}}},
           {resource::Topology::flat(2), true, {{"0"}}}}};
}

/// The node of each task, or "waits", or why it is refused.
std::string begin_step(StepScheduler& steps, std::uint64_t key, const StepRequest& request) {
  const auto layout = steps.begin(key, request);
  if (!layout) return layout.error().cause;
  if (!*layout) return "waits";
  std::string nodes;
  for (const StepLayout::Part& part : (*layout)->parts) {
    for (const std::uint32_t node : part.node_of_task) nodes += (*layout)->nodes.at(node).name;
  }
  return nodes;
}

std::string alone(const StepPart& part, const model::Component& job = {.tasks = 6}) {
  StepScheduler steps = two_nodes(job);
  return begin_step(steps, 0, {{part}});
}

TEST(Step, TakesFromItsJobWhatItLeavesUnstated) {
  EXPECT_EQ(alone({}), "aaaabb");
  EXPECT_EQ(alone({}, {.nodes = 2}), "ab");
  EXPECT_EQ(alone({{.nodes = 1}}), "aaaa");
  EXPECT_EQ(alone({{.tasks = 3}}), "aab");
  EXPECT_EQ(alone({{.only_nodes = {"b"}}}), "bb");
}

TEST(Step, FollowsItsDistribution) {
  EXPECT_EQ(alone({.distribution = {Over::kCyclic}}), "ababaa");
  EXPECT_EQ(alone({.distribution = {Over::kPlane, 2}}), "aabbaa");
  EXPECT_EQ(alone({.asked = {.tasks = 4}, .distribution = {.packs = true}}), "aaab");
  EXPECT_EQ(alone({.asked = {.tasks = 3}, .node_of_task = {"b", "a", "b"}}), "bab");
}

TEST(Step, IsRefusedWhatTheJobLacks) {
  EXPECT_THAT(alone({{.tasks = 7}}), HasSubstr("More processors"));
  EXPECT_EQ(alone({{.tasks = 7, .cpus = {.overcommits = true}}}).size(), 7U);
  EXPECT_THAT(alone({{.tasks = 4, .gpus = {.per_task = 1}}}), HasSubstr("2,1 GPUs"));
  EXPECT_THAT(alone({{.per_node = {.memory_mib = 500}}}), HasSubstr("Memory required"));
  EXPECT_THAT(alone({{.only_nodes = {"c"}}}), HasSubstr("c is not one of the job's nodes"));
}

TEST(Step, WaitsForWhatOthersHoldUnlessItOverlaps) {
  StepScheduler steps = two_nodes();
  const StepPart three{.asked = {.nodes = 1, .tasks = 3}, .is_exact = true};
  EXPECT_EQ(begin_step(steps, 1, {{three}}), "aaa");
  EXPECT_EQ(begin_step(steps, 2, {{three}}), "waits");
  EXPECT_EQ(begin_step(steps, 3, {{three}, true}), "aaa");
  steps.end(1);
  EXPECT_EQ(begin_step(steps, 2, {{three}}), "aaa");
}

TEST(Step, AvoidsALostNode) {
  StepScheduler steps = two_nodes();
  steps.on_node_lost("a");
  EXPECT_EQ(begin_step(steps, 1, {{{}}}), "bb");
}

RC_GTEST_PROP(Step, NoCpuGpuOrMemoryIsGivenTwice, ()) {
  const auto below = [](std::uint32_t end) {
    return *rc::gen::resize(100, rc::gen::inRange(0U, end));
  };
  StepScheduler steps = two_nodes();
  std::map<std::uint64_t, StepLayout> running;
  for (int turn = 0; turn < 30; ++turn) {
    const std::uint64_t key = below(4);
    steps.end(key);
    running.erase(key);
    StepRequest request{std::vector<StepPart>(1 + below(5) / 4)};
    for (StepPart& part : request.parts) {
      part = {.asked = {.tasks = 1 + below(3),
                        .cpus_per_task = 1 + below(2),
                        .memory_per_cpu_mib = 1 + below(120),
                        .gpus = {.per_task = below(2)}},
              .is_exact = below(4) != 0,
              .distribution = {below(2) == 0 ? Over::kBlock : Over::kCyclic}};
    }
    const auto layout = steps.begin(key, request);
    RC_ASSERT((!layout || layout->has_value() || !running.empty()));
    if (!layout || !*layout) continue;
    running[key] = **layout;

    std::map<std::string, resource::Amounts> needed;
    for (std::size_t i = 0; i < request.parts.size(); ++i) {
      const model::Component& asked = request.parts[i].asked;
      RC_ASSERT(running[key].parts[i].node_of_task.size() == *asked.tasks);
      for (const std::uint32_t node : running[key].parts[i].node_of_task)
        needed[running[key].nodes[node].name] += {*asked.cpus_per_task, 0, *asked.gpus.per_task};
    }
    for (const StepLayout::Node& node : running[key].nodes) {
      RC_ASSERT(node.hardware.topology.cpu_count() >= needed[node.name].cpus);
      RC_ASSERT(node.hardware.gpus.size() == needed[node.name].gpus);
    }
    std::set<std::string> given;
    std::map<std::string, std::uint64_t> memory;
    for (const auto& [other, step] : running) {
      for (const StepLayout::Node& node : step.nodes) {
        for (const std::uint32_t cpu : node.hardware.topology.cpus())
          RC_ASSERT(given.insert(fmt::format("{} CPU {}", node.name, cpu)).second);
        for (const resource::Gpu& gpu : node.hardware.gpus)
          RC_ASSERT(given.insert(fmt::format("{} GPU {}", node.name, gpu.id)).second);
        memory[node.name] += node.amounts.memory_mib;
      }
    }
    RC_ASSERT(memory["a"] <= 400U && memory["b"] <= 200U);
  }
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
