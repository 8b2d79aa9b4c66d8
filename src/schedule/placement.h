#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/fields.h"
#include "request/job.h"

/// Which nodes a job fits on.
namespace muster::schedule {

/// A node's position in the cluster's list.
enum class NodeId : std::uint32_t {};

/// The same for all nodes where there is no map of switches.
enum class SwitchId : std::uint32_t {};

struct Resources {
  std::uint32_t cpus = 0;
  std::uint64_t memory_mib = 0;
  std::uint32_t gpus = 0;

  Resources& operator+=(const Resources& more);
  Resources& operator-=(const Resources& fewer);  ///< Stops at zero: a busy node can shrink.
  friend bool operator==(const Resources&, const Resources&) = default;
  MUSTER_FIELDS(cpus, memory_mib, gpus)
};

/// Of each kind, the smaller.
Resources least_of(const Resources& a, const Resources& b);

/// One node's part in a job.
struct Share {
  NodeId node{};
  std::uint32_t tasks = 0;
  Resources resources;
  SwitchId at{};
};

/// In order of node.
using Placement = std::vector<Share>;

std::size_t count_switches(const Placement& placement);

/// For each node, whether it is in the set.
using NodeSet = std::vector<bool>;

/// All that decides where a job fits. Jobs of one shape fit, or do not, together.
struct Shape {
  std::uint32_t nodes = 0;  ///< 0 for as many as it takes.
  std::uint32_t tasks = 1;
  std::uint32_t most_tasks_per_node = UINT32_MAX;
  std::uint32_t cpus_per_task = 1;
  std::uint64_t memory_per_node_mib = 0;
  std::uint64_t memory_per_cpu_mib = 0;
  std::uint32_t gpus_per_node = 0;
  bool all_memory = false;
  bool exclusive = false;
  std::shared_ptr<const NodeSet> allowed;  ///< Null for all. Compared by address.

  std::uint64_t cpus() const { return std::uint64_t{tasks} * cpus_per_task; }
  friend auto operator<=>(const Shape&, const Shape&) = default;
};

/// Fills in the counts that a valid request leaves unstated.
Shape shape_of(const request::Job& job);

/// What jobs hold, as limits count it.
struct Tally {
  std::uint64_t jobs = 0;
  std::uint64_t cpus = 0;
  std::uint64_t gpus = 0;
};

Tally tally_of(const Placement& placement);

/// The least that a job of this shape can come to hold.
Tally tally_of(const Shape& shape);

/// What it takes to get a node.
enum class Cost : std::uint8_t { kNone, kWait, kEviction, kBoot };

/// A node at some moment.
struct Room {
  Resources total;
  Resources free;
  NodeId node{};
  SwitchId at{};
  Cost cost = Cost::kNone;
};

/// Nothing if the job does not fit. `rooms` are in order of node. It takes as few costly nodes as
/// it can, then as few switches, and then the fewest and tightest nodes, so that wide jobs find
/// whole ones.
std::optional<Placement> place(const Shape& shape, std::span<const Room> rooms);

}  // namespace muster::schedule
