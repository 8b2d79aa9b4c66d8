#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/fields.h"
#include "model/attempt.h"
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
  std::vector<model::ComponentShare> shares;  ///< Empty if the job has one component.
  bool borrows_cpus = false;  ///< It needs CPUs of background jobs that are suspended there.
};

/// In order of node.
using Placement = std::vector<NodePlacement>;

std::size_t count_switches(const Placement& placement);

/// For each node, whether it is in the set.
using NodeSet = std::vector<bool>;

/// What few jobs ask for. Placement has a faster way for those that ask for none of it.
struct Extras {
  std::uint32_t most_nodes = 0;     ///< If not 0, a shape's `nodes` is only the least.
  bool grows = false;               ///< It takes as many of those as are free.
  bool tasks_follow_nodes = false;  ///< Each node has the same number, and no total was stated.
  std::vector<NodeId> required;

  /// A shape's tasks are then groups of so many, such as the chunks of PBS, which stay together.
  std::uint32_t group_size = 1;
  bool prefers_own_nodes = false;  ///< Each group takes one, if enough are free.
  resource::Amounts per_task;

  std::uint32_t gpus_in_all = 0;
  std::string gpu_type;  ///< Of `gpus_in_all`.
  std::uint32_t cpus_per_gpu = 0;
  std::uint64_t memory_per_gpu_mib = 0;
  model::CpuRequest cpus;

  friend auto operator<=>(const Extras&, const Extras&) = default;
};

/// All that decides where a job fits. Jobs of one shape fit, or do not, together.
struct Shape {
  std::uint32_t nodes = 0;  ///< 0 for as many as it takes.
  std::uint32_t tasks = 1;
  std::uint32_t most_tasks_per_node = UINT32_MAX;
  std::uint32_t cpus_per_task = 1;
  resource::Amounts per_node;  ///< In addition to what its tasks take. Its CPUs are a minimum.
  std::uint64_t memory_per_cpu_mib = 0;
  bool all_memory = false;
  bool exclusive = false;
  std::shared_ptr<const NodeSet> allowed;  ///< Null for all. Compared by address.
  std::optional<Extras> extras;

  std::vector<Shape> others;  ///< The job's further components.
  model::Arrangement arrangement = model::Arrangement::kFree;

  /// The fewest that the whole job can do with.
  std::uint64_t cpus() const {
    return extras || !others.empty() ? least_cpus() : std::uint64_t{tasks} * cpus_per_task;
  }
  std::uint64_t least_cpus() const;
  bool may_use(NodeId node) const;  ///< In any component.

  /// With exactly so many nodes, of a range.
  Shape on_nodes(std::uint32_t count) const;

  std::strong_ordering operator<=>(const Shape& other) const;
  bool operator==(const Shape& other) const { return std::is_eq(*this <=> other); }
};

/// Fills in the counts that a valid spec leaves unstated. It leaves out all that names nodes.
Shape shape_of(const model::Component& component, model::Arrangement arrangement = {});
Shape shape_of(const model::JobSpec& job);

/// What jobs hold, as limits count it.
struct Totals {
  std::uint64_t jobs = 0;
  resource::Amounts resources;
  std::uint64_t nodes = 0;
};

Totals totals_of(const Placement& placement);

/// The least that a job of this shape can come to hold.
Totals totals_of(const Shape& shape);

/// Limits count a licence as a named resource. No node's resource has a name that starts so.
inline constexpr std::string_view kLicencePrefix = "licence ";
Totals with_licences(Totals totals, const resource::NamedAmounts& licences);

/// What it takes to get a node. A lower value is cheaper.
enum class Cost : std::uint8_t { kNone = 0, kWait = 1, kPreemption = 2, kBoot = 3 };

/// A node's total and free resources at some moment.
struct Capacity {
  resource::Amounts total;
  resource::Amounts free;
  NodeId node{};
  SwitchId at{};
  Cost cost = Cost::kNone;
  resource::Geometry geometry;
};

/// Chooses the job's nodes, or gives nothing if it does not fit. `capacities` are in order of node.
/// It takes as few costly nodes as it can, then as few switches, and then the fewest and tightest
/// nodes, so that wide jobs find whole ones. Of a range it takes the fewest that will do.
std::optional<Placement> place(const Shape& shape, std::span<const Capacity> capacities);

}  // namespace muster::schedule
