#include "schedule/placement.h"

#include <algorithm>
#include <set>

#include "base/ids.h"

namespace muster::schedule {
namespace {

struct Offer {
  std::uint32_t room = 0;  ///< For how many of the job's tasks.
  const Capacity* node = nullptr;
  std::uint32_t tasks = 0;
};

using Offers = std::vector<Offer>;

inline std::uint32_t room_for(const Shape& shape, const Capacity& room) {
  const resource::Amounts& free = room.free;
  if (free.cpus < shape.cpus_per_task || !free.covers(shape.per_node) ||
      (shape.exclusive && free != room.total) ||
      (shape.all_memory && free.memory_mib != room.total.memory_mib)) {
    return 0;
  }
  // It divides only where it must, as this is the innermost loop.
  auto tasks = static_cast<std::uint32_t>(std::min<std::uint64_t>(free.cpus, UINT32_MAX));
  if (tasks * shape.memory_per_cpu_mib > free.memory_mib)
    tasks = static_cast<std::uint32_t>(free.memory_mib / shape.memory_per_cpu_mib);
  if (shape.cpus_per_task > 1) tasks /= shape.cpus_per_task;
  return std::min(tasks, shape.most_tasks_per_node);
}

resource::Amounts resources_for(const Shape& shape, std::uint32_t tasks, const Capacity& room) {
  if (shape.exclusive) return room.total;
  resource::Amounts taken = shape.per_node;
  taken.cpus = std::uint64_t{tasks} * shape.cpus_per_task;
  taken.memory_mib += taken.cpus * shape.memory_per_cpu_mib;
  if (shape.all_memory) taken.memory_mib = room.total.memory_mib;
  return taken;
}

/// `offers` rise in room, and have enough in all. Takes the largest until one will hold the rest.
Offers on_fewest_nodes(std::uint32_t tasks, Offers offers) {
  std::ranges::stable_sort(offers, std::greater(), &Offer::room);
  auto next = offers.begin();
  for (; next->room < tasks; ++next) {
    next->tasks = next->room;
    tasks -= next->room;
  }
  const auto roomy_end =
      std::ranges::upper_bound(next, offers.end(), tasks, std::greater(), &Offer::room);
  *next = *std::ranges::min_element(next, roomy_end, {}, &Offer::room);
  next->tasks = tasks;
  offers.erase(next + 1, offers.end());
  return offers;
}

/// `offers` rise in room. Spreads the tasks as evenly as the nodes allow.
std::optional<Offers> on_exactly(std::uint32_t nodes, std::uint32_t tasks, const Offers& offers) {
  if (offers.size() < nodes) return std::nullopt;
  const auto roomy =
      std::ranges::lower_bound(offers, (tasks + nodes - 1) / nodes, {}, &Offer::room);
  const auto first = std::min(roomy, offers.end() - nodes);
  Offers taken(first, first + nodes);
  std::ranges::sort(taken, [](const Offer& a, const Offer& b) {
    return std::pair(a.room, b.node) < std::pair(b.room, a.node);  // The odd tasks go first.
  });
  for (Offer& offer : taken) {
    offer.tasks = std::min(offer.room, tasks / nodes--);
    tasks -= offer.tasks;
  }
  return tasks == 0 ? std::optional(std::move(taken)) : std::nullopt;
}

/// Of nodes with equal room, those without GPUs go first, so that the GPUs stay within reach.
auto tightness_of(const Offer& offer) {
  return std::tuple(offer.room, offer.node->free.gpus, offer.node->free.cpus, offer.node);
}

std::optional<Offers> choose(const Shape& shape, Offers offers) {
  std::uint64_t all_room = 0;
  for (const Offer& offer : offers) all_room += offer.room;
  if (all_room < shape.tasks || offers.size() < shape.nodes) return std::nullopt;
  std::ranges::sort(offers, {}, tightness_of);
  if (shape.nodes == 0) return on_fewest_nodes(shape.tasks, std::move(offers));
  return on_exactly(shape.nodes, shape.tasks, offers);
}

/// A job needs so many tasks' room, or if it has asked for nodes, so many that are roomy enough.
std::uint64_t need_of(const Shape& shape) { return shape.nodes == 0 ? shape.tasks : shape.nodes; }

std::uint64_t worth_of(const Offer& offer, const Shape& shape) {
  if (shape.nodes == 0) return offer.room;
  return std::uint64_t{offer.room} * shape.nodes >= shape.tasks ? 1 : 0;
}

/// Those that cost nothing, and as few of the others as will do.
Offers cheapest(const Shape& shape, Offers offers) {
  std::ranges::stable_sort(offers, [](const Offer& a, const Offer& b) {
    return std::pair(a.node->cost, b.room) < std::pair(b.node->cost, a.room);
  });
  auto end = offers.begin();
  for (std::uint64_t worth = 0;
       end != offers.end() && (worth < need_of(shape) || end->node->cost == Cost::kNone); ++end) {
    worth += worth_of(*end, shape);
  }
  offers.erase(end, offers.end());
  return offers;
}

/// Those under the largest switches, and under the smallest that will hold the rest.
Offers under_fewest_switches(const Shape& shape, Offers offers) {
  std::vector<std::pair<std::uint64_t, std::uint32_t>> unused;  // Worth and switch.
  for (const Offer& offer : offers) {
    const std::uint32_t at = number(offer.node->at);
    if (at >= unused.size()) unused.resize(at + 1);
    unused[at] = {unused[at].first + worth_of(offer, shape), at};
  }
  std::vector<bool> is_taken(unused.size());
  std::erase_if(unused, [](const auto& one) { return one.first == 0; });
  std::ranges::sort(unused);
  for (std::uint64_t need = need_of(shape); need != 0;) {
    if (unused.empty()) return offers;
    const auto taken =
        std::ranges::lower_bound(unused, std::pair(std::min(need, unused.back().first), 0U));
    need -= std::min(need, taken->first);
    is_taken[taken->second] = true;
    unused.erase(taken);
  }
  std::erase_if(offers, [&](const Offer& offer) { return !is_taken[number(offer.node->at)]; });
  return offers;
}

NodePlacement share_of(const Shape& shape, const Offer& offer) {
  return {offer.node->node, offer.tasks, resources_for(shape, offer.tasks, *offer.node),
          offer.node->at};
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
  const auto room_in = [&](const Capacity& room) {
    return !shape.allowed || (*shape.allowed)[number(room.node)] ? room_for(shape, room) : 0;
  };
  // Most jobs fit on one node or not at all, which one look at each can tell.
  std::optional<Offer> alone;
  std::uint64_t all_room = 0;
  std::size_t count = 0;
  bool any_costs = false;
  bool spans_switches = false;
  for (const Capacity& room : capacities) {
    const Offer offer{room_in(room), &room, shape.tasks};
    if (offer.room == 0) continue;
    all_room += offer.room;
    ++count;
    any_costs = any_costs || room.cost != Cost::kNone;
    spans_switches = spans_switches || room.at != capacities.front().at;
    if (shape.nodes > 1 || offer.room < shape.tasks) continue;
    if (!alone || std::pair(room.cost, tightness_of(offer)) <
                      std::pair(alone->node->cost, tightness_of(*alone))) {
      alone = offer;
      if (room.cost == Cost::kNone && room.free.cpus == shape.cpus() &&
          room.free.gpus == shape.per_node.gpus)
        break;  // None could be tighter.
    }
  }
  if (alone) return Placement{share_of(shape, *alone)};
  if (shape.nodes == 1 || all_room < shape.tasks || count < shape.nodes) return std::nullopt;

  Offers offers;
  offers.reserve(count);
  for (const Capacity& room : capacities) {
    if (const std::uint32_t tasks = room_in(room)) offers.push_back({tasks, &room});
  }
  if (any_costs) offers = cheapest(shape, std::move(offers));
  auto taken = choose(shape, spans_switches ? under_fewest_switches(shape, offers) : offers);
  if (!taken) return std::nullopt;
  std::ranges::sort(*taken, {}, &Offer::node);
  Placement placement;
  placement.reserve(taken->size());
  for (const Offer& offer : *taken) placement.push_back(share_of(shape, offer));
  return placement;
}

}  // namespace muster::schedule
