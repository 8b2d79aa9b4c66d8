#include "schedule/placement.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <bit>
#include <numeric>

#include "base/ids.h"
#include "resource/gpus.h"

namespace muster::schedule {
namespace {

using testing::ElementsAre;

/// The tasks that each node gets, of nodes that have 8 CPUs and these free.
std::vector<std::uint32_t> spread(const model::Component& job,
                                  const std::vector<std::uint32_t>& free) {
  std::vector<Capacity> capacities;
  capacities.reserve(free.size());
  for (const std::uint32_t cpus : free)
    capacities.push_back({{8, 1000}, {cpus, 1000}, id_at<NodeId>(capacities.size())});
  std::vector<std::uint32_t> tasks(free.size());
  for (const NodePlacement& share : place(shape_of(job), capacities).value_or(Placement{}))
    tasks[number(share.node)] = share.tasks;
  return tasks;
}

TEST(Placement, LeavesWholeNodesForWideJobs) {
  EXPECT_THAT(spread({.tasks = 2}, {8, 3, 1}), ElementsAre(0, 2, 0));
  EXPECT_THAT(spread({.tasks = 10}, {8, 8, 3}), ElementsAre(8, 0, 2));
  EXPECT_THAT(spread({.exclusive = true}, {7, 8}), ElementsAre(0, 1));
}

TEST(Placement, SpreadsOverAStatedNumberOfNodes) {
  EXPECT_THAT(spread({.nodes = 2, .tasks = 7}, {8, 8, 8}), ElementsAre(4, 3, 0));
  EXPECT_THAT(spread({.nodes = 2, .tasks = 10}, {2, 8, 1}), ElementsAre(2, 8, 0));
  EXPECT_THAT(spread({.tasks = 5, .tasks_per_node = 2}, {8, 8, 8}), ElementsAre(2, 2, 1));
  EXPECT_THAT(spread({.nodes = 2, .tasks_per_node = 4}, {8, 3}), ElementsAre(0, 0));
}

TEST(Placement, WakesAsFewNodesAsItCan) {
  std::vector<Capacity> capacities;
  for (const Cost cost : {Cost::kBoot, Cost::kBoot, Cost::kNone, Cost::kWait})
    capacities.push_back({{4}, {4}, id_at<NodeId>(capacities.size()), {}, cost});
  const Placement placement = place(shape_of({.nodes = 3}), capacities).value();
  EXPECT_THAT(placement, ElementsAre(testing::Field(&NodePlacement::node, NodeId{0}),
                                     testing::Field(&NodePlacement::node, NodeId{2}),
                                     testing::Field(&NodePlacement::node, NodeId{3})));
}

TEST(Placement, ComponentsShareANodeOnlyIfTheyMay) {
  std::vector<Capacity> capacities{{{8}, {8}, NodeId{0}}, {{8}, {8}, NodeId{1}}};
  const auto nodes_when = [&](model::Arrangement arrangement) {
    model::JobSpec job{.components = {{.tasks = 2}, {.tasks = 1, .cpus_per_task = 4}}};
    job.arrangement = arrangement;
    return place(shape_of(job), capacities).value_or(Placement{}).size();
  };
  EXPECT_EQ(nodes_when(model::Arrangement::kFree), 2U);
  EXPECT_EQ(nodes_when(model::Arrangement::kPack), 1U);
  capacities.pop_back();
  EXPECT_EQ(nodes_when(model::Arrangement::kFree), 1U);
  EXPECT_EQ(nodes_when(model::Arrangement::kScatter), 0U);
}

RC_GTEST_PROP(Placement, GivesAllThatIsAskedForEachTaskOrInAllFromWhatIsFree, ()) {
  const auto up_to = [](std::uint32_t most) {
    return *rc::gen::resize(100, rc::gen::inRange(0U, most + 1));
  };
  model::Component job{.tasks = 1 + up_to(7), .cpus_per_task = 1 + up_to(1)};
  if (up_to(1) == 0) job.nodes = 1 + up_to(std::min(*job.tasks - 1, 2U));
  (up_to(1) == 0 ? job.gpus.in_all : job.gpus.per_task) = job.nodes.value_or(1) + up_to(2);
  job.gpus.type = up_to(1) == 0 ? "" : "a";
  job.cpus.threads_per_core = static_cast<std::uint16_t>(up_to(1));
  std::vector<Capacity> capacities;
  while (capacities.size() < 5) {
    const char* type = up_to(2) == 0 ? "b" : "a";
    Capacity capacity{resource::gpu_amounts(type, 4), resource::gpu_amounts(type, up_to(4)),
                      id_at<NodeId>(capacities.size())};
    capacity.total.cpus = 8;
    capacity.free.cpus = up_to(8);
    capacity.geometry = {2, 2, 2};
    capacities.push_back(capacity);
  }
  const auto placement = place(shape_of(job), capacities);
  if (!placement) return;
  std::uint32_t tasks = 0;
  for (const NodePlacement& share : *placement) {
    RC_ASSERT(capacities[number(share.node)].free.covers(share.resources));
    RC_ASSERT(share.resources.cpus >=
              share.tasks * *job.cpus_per_task * (1U + job.cpus.threads_per_core));
    RC_ASSERT(share.resources.gpus >= std::max(share.tasks * job.gpus.per_task.value_or(0), 1U));
    tasks += share.tasks;
  }
  const resource::Amounts all = totals_of(*placement).resources;
  RC_ASSERT(tasks == *job.tasks && placement->size() == job.nodes.value_or(placement->size()));
  RC_ASSERT(all.gpus == job.gpus.in_all.value_or(tasks * job.gpus.per_task.value_or(0)));
  RC_ASSERT((job.gpus.type.empty() || resource::amount_of(all.named, "gpu:a") == all.gpus));
}

RC_GTEST_PROP(Placement, UsesTheFewestSwitchesThatWillDo, ()) {
  const auto below = [](std::uint32_t end) {
    return *rc::gen::resize(100, rc::gen::inRange(0U, end));
  };
  std::vector<Capacity> capacities;
  while (capacities.size() < 12)
    capacities.push_back({{4}, {below(5)}, id_at<NodeId>(capacities.size()), SwitchId{below(4)}});
  const Shape shape = below(2) == 0 ? shape_of({.tasks = 1 + below(20)})
                                    : shape_of({.nodes = 1 + below(6), .tasks_per_node = 2});
  std::size_t fewest = 0;
  for (unsigned switches = 1; switches < 16; ++switches) {
    std::vector<Capacity> some = capacities;
    std::erase_if(
        some, [&](const Capacity& capacity) { return (switches >> number(capacity.at) & 1) == 0; });
    const auto count = static_cast<std::size_t>(std::popcount(switches));
    if (place(shape, some) && (fewest == 0 || count < fewest)) fewest = count;
  }
  RC_ASSERT(count_switches(place(shape, capacities).value_or(Placement{})) == fewest);
}

RC_GTEST_PROP(Placement, IsFoundJustWhenOneExistsAndTakesOnlyWhatIsFree, ()) {
  const auto up_to = [](std::uint32_t most) {
    return *rc::gen::resize(100, rc::gen::inRange(0U, most + 1));
  };
  Shape shape{.nodes = up_to(3),
              .cpus_per_task = 1 + up_to(2),
              .per_node = {.gpus = up_to(1)},
              .memory_per_cpu_mib = up_to(3)};
  shape.tasks = std::max(shape.nodes, 1U) + up_to(8);
  std::vector<Capacity> capacities(1 + up_to(5));
  std::vector<std::uint32_t> slots;
  for (Capacity& capacity : capacities) {
    capacity = {{8, 20, 2},
                {up_to(8), up_to(20), up_to(2)},
                id_at<NodeId>(static_cast<std::size_t>(&capacity - capacities.data())),
                SwitchId{up_to(2)},
                id_at<Cost>(up_to(3))};
    std::uint32_t tasks = 0;
    for (std::uint32_t cpus = shape.cpus_per_task; cpus <= capacity.free.cpus;
         cpus += shape.cpus_per_task) {
      if (cpus * shape.memory_per_cpu_mib <= capacity.free.memory_mib &&
          shape.per_node.gpus <= capacity.free.gpus)
        ++tasks;
    }
    if (tasks != 0) slots.push_back(tasks);
  }
  std::ranges::sort(slots, std::greater());
  const bool has_nodes = slots.size() >= shape.nodes;
  if (shape.nodes != 0) slots.resize(shape.nodes);
  const auto placement = place(shape, capacities);
  RC_ASSERT(placement.has_value() ==
            (has_nodes && std::reduce(slots.begin(), slots.end()) >= shape.tasks));
  if (!placement) return;

  std::uint32_t tasks = 0;
  for (const NodePlacement& share : *placement) {
    const resource::Amounts& free = capacities[number(share.node)].free;
    RC_ASSERT(share.tasks > 0U && share.resources.cpus <= free.cpus);
    RC_ASSERT(share.resources.memory_mib <= free.memory_mib && share.resources.gpus <= free.gpus);
    tasks += share.tasks;
  }
  RC_ASSERT(tasks == shape.tasks);
  RC_ASSERT(shape.nodes == 0U || placement->size() == shape.nodes);
}

}  // namespace
}  // namespace muster::schedule
