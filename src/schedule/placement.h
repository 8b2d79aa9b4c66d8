#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/fields.h"
#include "model/spec.h"

/// Which nodes a job fits on.
namespace muster::schedule {

/// A node's position in the cluster's list.
enum class NodeId : std::uint32_t {};

/// Identifies a network switch. All nodes have the same one if no switches are configured.
enum class SwitchId : std::uint32_t {};

/// One node's part in a job.
struct NodePlacement {
  NodeId node{};
  std::uint32_t tasks = 0;
  resource::Amounts resources;
  SwitchId at{};
};

/// In order of node.
using Placement = std::vector<NodePlacement>;

std::size_t count_switches(const Placement& placement);

/// For each node, whether it is in the set.
using NodeSet = std::vector<bool>;

/// All that decides where a job fits. Jobs of one shape fit, or do not, together.
struct Shape {
  std::uint32_t nodes = 0;  ///< 0 for as many as it takes.
  std::uint32_t tasks = 1;
  std::uint32_t most_tasks_per_node = UINT32_MAX;
  std::uint32_t cpus_per_task = 1;
  resource::Amounts per_node;  ///< In addition to what its tasks take.
  std::uint64_t memory_per_cpu_mib = 0;
  bool all_memory = false;
  bool exclusive = false;
  std::shared_ptr<const NodeSet> allowed;  ///< Null for all. Compared by address.

  std::uint64_t cpus() const { return std::uint64_t{tasks} * cpus_per_task; }
  friend auto operator<=>(const Shape&, const Shape&) = default;
};

/// Fills in the counts that a valid spec leaves unstated.
Shape shape_of(const model::Component& component);

/// What jobs hold, as limits count it.
struct Totals {
  std::uint64_t jobs = 0;
  resource::Amounts resources;
};

Totals totals_of(const Placement& placement);

/// The least that a job of this shape can come to hold.
Totals totals_of(const Shape& shape);

/// What it takes to get a node. A lower value is cheaper.
enum class Cost : std::uint8_t { kNone = 0, kWait = 1, kPreemption = 2, kBoot = 3 };

/// A node's total and free resources at some moment.
struct Capacity {
  resource::Amounts total;
  resource::Amounts free;
  NodeId node{};
  SwitchId at{};
  Cost cost = Cost::kNone;
};

/// Chooses the job's nodes, or gives nothing if it does not fit. `capacities` are in order of node.
/// It takes as few costly nodes as it can, then as few switches, and then the fewest and tightest
/// nodes, so that wide jobs find whole ones.
std::optional<Placement> place(const Shape& shape, std::span<const Capacity> capacities);

}  // namespace muster::schedule
