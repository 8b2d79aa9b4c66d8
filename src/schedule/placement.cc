#include "schedule/placement.h"

#include <algorithm>
#include <set>

#include "base/ids.h"

namespace muster::schedule {
namespace {

struct Candidate {
  std::uint32_t slots = 0;  ///< How many of the job's tasks fit on the node.
  const Capacity* node = nullptr;
  std::uint32_t tasks = 0;
};

using Candidates = std::vector<Candidate>;

inline std::uint32_t slots_for(const Shape& shape, const Capacity& capacity) {
  const resource::Amounts& free = capacity.free;
  if (free.cpus < shape.cpus_per_task || !free.covers(shape.per_node) ||
      (shape.exclusive && free != capacity.total) ||
      (shape.all_memory && free.memory_mib != capacity.total.memory_mib)) {
    return 0;
  }
  // It divides only where it must, as this is the innermost loop.
  auto tasks = static_cast<std::uint32_t>(std::min<std::uint64_t>(free.cpus, UINT32_MAX));
  if (tasks * shape.memory_per_cpu_mib > free.memory_mib)
    tasks = static_cast<std::uint32_t>(free.memory_mib / shape.memory_per_cpu_mib);
  if (shape.cpus_per_task > 1) tasks /= shape.cpus_per_task;
  return std::min(tasks, shape.most_tasks_per_node);
}

resource::Amounts resources_for(const Shape& shape, std::uint32_t tasks, const Capacity& capacity) {
  if (shape.exclusive) return capacity.total;
  resource::Amounts taken = shape.per_node;
  taken.cpus = std::uint64_t{tasks} * shape.cpus_per_task;
  taken.memory_mib += taken.cpus * shape.memory_per_cpu_mib;
  if (shape.all_memory) taken.memory_mib = capacity.total.memory_mib;
  return taken;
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
      std::ranges::lower_bound(candidates, (tasks + nodes - 1) / nodes, {}, &Candidate::slots);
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

/// Keeps the nodes that cost nothing, and as few of the others as will do.
Candidates cheapest(const Shape& shape, Candidates candidates) {
  std::ranges::stable_sort(candidates, [](const Candidate& a, const Candidate& b) {
    return std::pair(a.node->cost, b.slots) < std::pair(b.node->cost, a.slots);
  });
  auto end = candidates.begin();
  for (std::uint64_t worth = 0;
       end != candidates.end() && (worth < need_of(shape) || end->node->cost == Cost::kNone);
       ++end) {
    worth += worth_of(*end, shape);
  }
  candidates.erase(end, candidates.end());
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

Totals totals_of(const Placement& placement) {
  Totals totals{.jobs = 1};
  for (const NodePlacement& share : placement) totals.resources += share.resources;
  return totals;
}

Totals totals_of(const Shape& shape) {
  Totals least{1, shape.per_node * std::max(shape.nodes, 1U)};
  least.resources += {shape.cpus(), shape.cpus() * shape.memory_per_cpu_mib};
  return least;
}

std::size_t count_switches(const Placement& placement) {
  std::set<SwitchId> switches;
  for (const NodePlacement& share : placement) switches.insert(share.at);
  return switches.size();
}

Shape shape_of(const model::Component& job) {
  const std::uint32_t per_node = job.tasks_per_node.value_or(1);
  Shape shape{.nodes = job.nodes.value_or(0),
              .tasks = job.tasks.value_or(job.nodes.value_or(1) * per_node),
              .most_tasks_per_node = job.tasks_per_node.value_or(UINT32_MAX),
              .cpus_per_task = job.cpus_per_task.value_or(1),
              .per_node = job.per_node.or_else({}),
              .memory_per_cpu_mib = job.memory_per_cpu_mib.value_or(0),
              .all_memory = job.per_node.memory_mib == 0U,
              .exclusive = job.exclusive};
  if (!job.nodes && job.tasks_per_node) shape.nodes = (shape.tasks + per_node - 1) / per_node;
  return shape;
}

std::optional<Placement> place(const Shape& shape, std::span<const Capacity> capacities) {
  const auto slots_in = [&](const Capacity& capacity) {
    return !shape.allowed || (*shape.allowed)[number(capacity.node)] ? slots_for(shape, capacity)
                                                                     : 0;
  };
  // Most jobs fit on one node or not at all, which one look at each can tell.
  std::optional<Candidate> alone;
  std::uint64_t all_slots = 0;
  std::size_t count = 0;
  bool any_costs = false;
  bool spans_switches = false;
  for (const Capacity& capacity : capacities) {
    const Candidate candidate{slots_in(capacity), &capacity, shape.tasks};
    if (candidate.slots == 0) continue;
    all_slots += candidate.slots;
    ++count;
    any_costs = any_costs || capacity.cost != Cost::kNone;
    spans_switches = spans_switches || capacity.at != capacities.front().at;
    if (shape.nodes > 1 || candidate.slots < shape.tasks) continue;
    if (!alone || std::pair(capacity.cost, tightness_of(candidate)) <
                      std::pair(alone->node->cost, tightness_of(*alone))) {
      alone = candidate;
      if (capacity.cost == Cost::kNone && capacity.free.cpus == shape.cpus() &&
          capacity.free.gpus == shape.per_node.gpus)
        break;  // None could be tighter.
    }
  }
  if (alone) return Placement{share_of(shape, *alone)};
  if (shape.nodes == 1 || all_slots < shape.tasks || count < shape.nodes) return std::nullopt;

  Candidates candidates;
  candidates.reserve(count);
  for (const Capacity& capacity : capacities) {
    if (const std::uint32_t tasks = slots_in(capacity)) candidates.push_back({tasks, &capacity});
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
