#include "schedule/node_choice.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/arithmetic.h"
#include "base/ids.h"
#include "resource/gpus.h"

namespace muster::schedule {
namespace {

struct Candidate {
  std::uint32_t slots = 0;  ///< How many of the job's tasks fit on the node.
  const Capacity* node = nullptr;
  std::uint32_t tasks = 0;
};

using Candidates = std::vector<Candidate>;

/// Counts whole cores for a job that uses only some of their threads.
std::uint64_t cpus_for(const Shape& shape, std::uint32_t tasks, const resource::Geometry& node) {
  const model::CpuRequest& asked = shape.extras->cpus;
  if (asked.overcommits) return shape.cpus_per_task;
  const std::uint64_t cpus = std::uint64_t{tasks} * shape.cpus_per_task;
  std::uint64_t cores = asked.threads_per_core != 0 ? divide_up(cpus, asked.threads_per_core) : 0;
  if (asked.tasks_per_core != 0)
    cores = std::max(
        cores, divide_up(std::uint64_t{tasks} * shape.extras->group_size, asked.tasks_per_core));
  return std::max(cpus, cores * node.threads_per_core);
}

resource::Amounts needed_for(const Shape& shape, std::uint32_t tasks, const Capacity& capacity,
                             std::uint32_t more_gpus) {
  resource::Amounts taken = shape.per_node;
  std::uint64_t cpus = std::uint64_t{tasks} * shape.cpus_per_task;
  if (shape.extras) {
    const Extras& extras = *shape.extras;
    taken += extras.per_task * tasks;
    taken += resource::gpu_amounts(extras.gpu_type, more_gpus);
    if (extras.cpus.overcommits) cpus = shape.cpus_per_task;
    cpus = std::max({cpus, taken.cpus, taken.gpus * extras.cpus_per_gpu});
    taken.cpus = std::max(cpus, cpus_for(shape, tasks, capacity.geometry));
    taken.memory_mib += taken.gpus * extras.memory_per_gpu_mib;
  } else {
    taken.cpus = cpus;
  }
  taken.memory_mib += cpus * shape.memory_per_cpu_mib;
  return taken;
}

/// A count that is not known lets the node pass.
bool has_at_least(const resource::Geometry& node, const resource::Geometry& least) {
  return node.sockets == 0 ||
         (node.sockets >= least.sockets && node.cores_per_socket >= least.cores_per_socket &&
          node.threads_per_core >= least.threads_per_core);
}

std::uint32_t slots_with_extras(const Shape& shape, const Capacity& capacity) {
  const model::CpuRequest& asked = shape.extras->cpus;
  if (!has_at_least(capacity.geometry, asked.least)) return 0;
  std::uint64_t most = std::min<std::uint64_t>(
      shape.most_tasks_per_node,
      asked.overcommits ? model::kMaxOvercommittedTasks : capacity.free.cpus);
  if (asked.tasks_per_socket != 0 && capacity.geometry.sockets != 0)
    most = std::min<std::uint64_t>(most, std::uint64_t{asked.tasks_per_socket} *
                                             capacity.geometry.sockets / shape.extras->group_size);
  return largest_that(0, static_cast<std::uint32_t>(most), [&](std::uint32_t tasks) {
    return capacity.free.covers(needed_for(shape, tasks, capacity, 0));
  });
}

inline std::uint32_t slots_for(const Shape& shape, const Capacity& capacity) {
  if (shape.allowed && !(*shape.allowed)[number(capacity.node)]) return 0;
  const resource::Amounts& free = capacity.free;
  if (free.cpus < shape.cpus_per_task || !free.covers(shape.per_node) ||
      (shape.exclusive && free != capacity.total) ||
      (shape.all_memory && free.memory_mib != capacity.total.memory_mib)) {
    return 0;
  }
  if (shape.extras) return slots_with_extras(shape, capacity);
  // It divides only where it must, as this is the innermost loop.
  auto tasks = static_cast<std::uint32_t>(std::min<std::uint64_t>(free.cpus, UINT32_MAX));
  if (tasks * shape.memory_per_cpu_mib > free.memory_mib)
    tasks = static_cast<std::uint32_t>(free.memory_mib / shape.memory_per_cpu_mib);
  if (shape.cpus_per_task > 1) tasks /= shape.cpus_per_task;
  return std::min(tasks, shape.most_tasks_per_node);
}

/// `candidates` rise in slots, and have enough in all. Takes the largest until one will hold the
/// rest.
Candidates on_fewest_nodes(std::uint32_t tasks, Candidates candidates) {
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::slots);
  auto next = candidates.begin();
  for (; next->slots < tasks; ++next) {
    next->tasks = next->slots;
    tasks -= next->slots;
  }
  const auto large_enough_end =
      std::ranges::upper_bound(next, candidates.end(), tasks, std::greater(), &Candidate::slots);
  *next = *std::ranges::min_element(next, large_enough_end, {}, &Candidate::slots);
  next->tasks = tasks;
  candidates.erase(next + 1, candidates.end());
  return candidates;
}

/// `candidates` rise in slots. Spreads the tasks as evenly as the nodes allow.
std::optional<Candidates> on_exactly(std::uint32_t nodes, std::uint32_t tasks,
                                     const Candidates& candidates) {
  if (candidates.size() < nodes) return std::nullopt;
  const auto large_enough =
      std::ranges::lower_bound(candidates, divide_up(tasks, nodes), {}, &Candidate::slots);
  const auto first = std::min(large_enough, candidates.end() - nodes);
  Candidates taken(first, first + nodes);
  std::ranges::sort(taken, [](const Candidate& a, const Candidate& b) {
    return std::pair(a.slots, b.node) < std::pair(b.slots, a.node);  // The odd tasks go first.
  });
  for (Candidate& candidate : taken) {
    candidate.tasks = std::min(candidate.slots, tasks / nodes--);
    tasks -= candidate.tasks;
  }
  return tasks == 0 ? std::optional(std::move(taken)) : std::nullopt;
}

/// Of nodes with equally many slots, those without GPUs go first, so that the GPUs stay within
/// reach.
auto tightness_of(const Candidate& candidate) {
  return std::tuple(candidate.slots, candidate.node->free.gpus, candidate.node->free.cpus,
                    candidate.node);
}

std::optional<Candidates> choose(const Shape& shape, Candidates candidates) {
  std::uint64_t all_slots = 0;
  for (const Candidate& candidate : candidates) all_slots += candidate.slots;
  if (all_slots < shape.tasks || candidates.size() < shape.nodes) return std::nullopt;
  std::ranges::sort(candidates, {}, tightness_of);
  if (shape.nodes == 0) return on_fewest_nodes(shape.tasks, std::move(candidates));
  return on_exactly(shape.nodes, shape.tasks, candidates);
}

/// A job needs a slot for each task or, if it has asked for nodes, that many large enough nodes.
std::uint64_t need_of(const Shape& shape) { return shape.nodes == 0 ? shape.tasks : shape.nodes; }

std::uint64_t worth_of(const Candidate& candidate, const Shape& shape) {
  if (shape.nodes == 0) return candidate.slots;
  return std::uint64_t{candidate.slots} * shape.nodes >= shape.tasks ? 1 : 0;
}

/// Keeps the nodes that cost nothing, and as few of the others as will do. Those are mostly a few
/// of thousands, so they come off a heap.
Candidates cheapest(const Shape& shape, Candidates candidates) {
  const auto is_dearer = [](const Candidate& a, const Candidate& b) {
    return std::tuple(a.node->cost, b.slots, a.node) > std::tuple(b.node->cost, a.slots, b.node);
  };
  const auto has_cost = [](const Candidate& one) { return one.node->cost != Cost::kNone; };
  auto kept = std::partition(candidates.begin(), candidates.end(), has_cost);
  std::uint64_t worth = 0;
  for (auto one = kept; one != candidates.end(); ++one) worth += worth_of(*one, shape);
  std::ranges::make_heap(candidates.begin(), kept, is_dearer);
  while (kept != candidates.begin() && worth < need_of(shape)) {
    std::ranges::pop_heap(candidates.begin(), kept, is_dearer);
    worth += worth_of(*--kept, shape);
  }
  candidates.erase(candidates.begin(), kept);
  return candidates;
}

/// Keeps the nodes under the largest switches, and under the smallest switch that holds the rest.
Candidates under_fewest_switches(const Shape& shape, Candidates candidates) {
  std::vector<std::pair<std::uint64_t, std::uint32_t>> unused;  // Worth and switch.
  for (const Candidate& candidate : candidates) {
    const std::uint32_t at = number(candidate.node->at);
    if (at >= unused.size()) unused.resize(at + 1);
    unused[at] = {unused[at].first + worth_of(candidate, shape), at};
  }
  std::vector<bool> is_taken(unused.size());
  std::erase_if(unused, [](const auto& one) { return one.first == 0; });
  std::ranges::sort(unused);
  for (std::uint64_t need = need_of(shape); need != 0;) {
    if (unused.empty()) return candidates;
    const auto taken =
        std::ranges::lower_bound(unused, std::pair(std::min(need, unused.back().first), 0U));
    need -= std::min(need, taken->first);
    is_taken[taken->second] = true;
    unused.erase(taken);
  }
  std::erase_if(candidates,
                [&](const Candidate& candidate) { return !is_taken[number(candidate.node->at)]; });
  return candidates;
}

NodePlacement share_of(const Shape& shape, const Candidate& candidate) {
  return {candidate.node->node, candidate.tasks,
          resources_for(shape, candidate.tasks, *candidate.node), candidate.node->at};
}

}  // namespace

resource::Amounts resources_for(const Shape& shape, std::uint32_t tasks, const Capacity& capacity,
                                std::uint32_t more_gpus) {
  resource::Amounts taken = needed_for(shape, tasks, capacity, more_gpus);
  if (shape.exclusive && capacity.total.covers(taken)) return capacity.total;
  if (shape.all_memory) taken.memory_mib = capacity.total.memory_mib;
  if (taken.gpus != 0) settle_gpu_types(taken, capacity.free);
  return taken;
}

std::uint32_t slots_on(const Shape& shape, const Capacity& capacity) {
  return slots_for(shape, capacity);
}

std::optional<Placement> choose_nodes(const Shape& shape, std::span<const Capacity> capacities) {
  // Most jobs fit on one node or not at all, which one look at each can tell.
  std::optional<Candidate> alone;
  std::uint64_t all_slots = 0;
  std::size_t count = 0;
  bool any_costs = false;
  bool spans_switches = false;
  for (const Capacity& capacity : capacities) {
    if (alone && capacity.cost > alone->node->cost) continue;
    const Candidate candidate{slots_for(shape, capacity), &capacity, shape.tasks};
    if (candidate.slots == 0) continue;
    all_slots += candidate.slots;
    ++count;
    any_costs = any_costs || capacity.cost != Cost::kNone;
    spans_switches = spans_switches || capacity.at != capacities.front().at;
    if (shape.nodes > 1 || candidate.slots < shape.tasks) continue;
    if (!alone || std::pair(capacity.cost, tightness_of(candidate)) <
                      std::pair(alone->node->cost, tightness_of(*alone))) {
      alone = candidate;
      if (capacity.cost == Cost::kNone &&
          capacity.free.cpus == std::uint64_t{shape.tasks} * shape.cpus_per_task &&
          capacity.free.gpus == shape.per_node.gpus)
        break;  // None could be tighter.
    }
  }
  if (alone) return Placement{share_of(shape, *alone)};
  if (shape.nodes == 1 || all_slots < shape.tasks || count < shape.nodes) return std::nullopt;

  Candidates candidates;
  candidates.reserve(count);
  for (const Capacity& capacity : capacities) {
    if (const std::uint32_t tasks = slots_for(shape, capacity))
      candidates.push_back({tasks, &capacity});
  }
  if (any_costs) candidates = cheapest(shape, std::move(candidates));
  auto taken =
      choose(shape, spans_switches ? under_fewest_switches(shape, candidates) : candidates);
  if (!taken) return std::nullopt;
  std::ranges::sort(*taken, {}, &Candidate::node);
  Placement placement;
  placement.reserve(taken->size());
  for (const Candidate& candidate : *taken) placement.push_back(share_of(shape, candidate));
  return placement;
}

}  // namespace muster::schedule
