// Reduces ranges, required nodes, totals of GPUs and components to plain choices of nodes.

#include "schedule/placement.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/arithmetic.h"
#include "resource/gpus.h"
#include "schedule/node_choice.h"

namespace muster::schedule {
namespace {

using Capacities = std::span<const Capacity>;

bool is_required(const Shape& shape, NodeId node) {
  return std::ranges::binary_search(shape.extras->required, node);
}

const Capacity& capacity_of(Capacities capacities, NodeId node) {
  return *std::ranges::lower_bound(capacities, node, {}, &Capacity::node);
}

/// Spreads the shape's tasks over exactly these nodes.
std::optional<Placement> place_on(Shape shape, std::vector<Capacity> nodes) {
  std::ranges::sort(nodes, {}, &Capacity::node);
  shape = shape.on_nodes(static_cast<std::uint32_t>(nodes.size()));
  return shape.tasks >= shape.nodes ? choose_nodes(shape, nodes) : std::nullopt;
}

std::optional<Placement> place_with_required(const Shape& shape, Capacities capacities) {
  if (shape.extras->required.empty()) return choose_nodes(shape, capacities);
  std::vector<Capacity> taken;
  std::vector<Capacity> others;
  std::uint64_t slots = 0;
  for (const Capacity& capacity : capacities) {
    const std::uint32_t own = is_required(shape, capacity.node) ? slots_on(shape, capacity) : 0;
    (own != 0 ? taken : others).push_back(capacity);
    slots += own;
  }
  if (taken.size() < shape.extras->required.size()) return std::nullopt;

  Shape rest = shape;
  rest.nodes -= std::min(shape.nodes, static_cast<std::uint32_t>(taken.size()));
  rest.tasks = std::max(rest.nodes, shape.tasks - static_cast<std::uint32_t>(
                                                      std::min<std::uint64_t>(slots, shape.tasks)));
  if (rest.tasks != 0 && (shape.nodes == 0 || rest.nodes != 0)) {
    const auto more = choose_nodes(rest, others);
    if (!more) return std::nullopt;
    for (const NodePlacement& share : *more) taken.push_back(capacity_of(capacities, share.node));
  }
  return place_on(shape, std::move(taken));
}

/// How many of the job's total of GPUs the node can give, beside so many tasks.
std::uint32_t gpus_on(const Shape& shape, std::uint32_t tasks, const Capacity& capacity) {
  std::uint32_t gpus = 0;
  while (gpus < std::min<std::uint64_t>(shape.extras->gpus_in_all, capacity.free.gpus) &&
         capacity.free.covers(resources_for(shape, tasks, capacity, gpus + 1))) {
    ++gpus;
  }
  return gpus;
}

/// Shares the job's GPUs out over its nodes, as evenly as they allow.
std::optional<Placement> deal_gpus(const Shape& shape, std::optional<Placement> placement,
                                   Capacities capacities) {
  if (!placement) return std::nullopt;
  std::vector<std::pair<std::uint32_t, NodePlacement*>> by_room;
  for (auto share = placement->rbegin(); share != placement->rend(); ++share)
    by_room.emplace_back(gpus_on(shape, share->tasks, capacity_of(capacities, share->node)),
                         &*share);
  std::ranges::stable_sort(by_room, {}, [](const auto& one) { return one.first; });
  std::uint32_t left = shape.extras->gpus_in_all;
  auto nodes = static_cast<std::uint32_t>(by_room.size());
  for (const auto& [room, share] : by_room) {
    const std::uint32_t gpus = std::min(room, left / nodes--);
    share->resources =
        resources_for(shape, share->tasks, capacity_of(capacities, share->node), gpus);
    left -= gpus;
  }
  return left == 0 ? placement : std::nullopt;
}

std::optional<Placement> place_with_total_of_gpus(const Shape& shape, Capacities capacities) {
  const Extras& extras = *shape.extras;
  struct Offer {
    bool is_required;
    std::uint32_t gpus;
    std::uint32_t slots;
    const Capacity* node;
  };
  std::vector<Offer> offers;
  for (const Capacity& capacity : capacities) {
    const std::uint32_t slots = capacity.free.gpus != 0 ? slots_on(shape, capacity) : 0;
    const std::uint32_t gpus = slots != 0 ? gpus_on(shape, 1, capacity) : 0;
    const bool holds_its_tasks = !extras.tasks_follow_nodes || slots >= shape.on_nodes(1).tasks;
    if (gpus != 0 && holds_its_tasks)
      offers.push_back({is_required(shape, capacity.node), gpus, slots, &capacity});
  }
  std::ranges::stable_sort(offers, std::greater(), [](const Offer& one) {
    return std::tuple(one.is_required, one.gpus, one.slots);
  });

  // The best offers say how few nodes will do.
  std::vector<Capacity> best;
  std::uint64_t gpus = 0;
  std::uint64_t slots = 0;
  for (const Offer& offer : offers) {
    const bool is_enough = shape.nodes != 0 ? best.size() == shape.nodes
                                            : gpus >= extras.gpus_in_all && slots >= shape.tasks;
    if (is_enough && !offer.is_required) break;
    best.push_back(*offer.node);
    gpus += offer.gpus;
    slots += offer.slots;
  }
  const auto count = static_cast<std::uint32_t>(best.size());
  const auto required =
      static_cast<std::size_t>(std::ranges::count(offers, true, &Offer::is_required));
  if (gpus < extras.gpus_in_all || count < shape.nodes || count > extras.gpus_in_all ||
      required < extras.required.size())
    return std::nullopt;

  // Equal shares let the usual choice look for tight nodes under few switches.
  Shape even = shape.on_nodes(count);
  even.per_node += resource::gpu_amounts(extras.gpu_type, divide_up(extras.gpus_in_all, count));
  auto placement =
      deal_gpus(shape, even.tasks >= count ? place_with_required(even, capacities) : std::nullopt,
                capacities);
  return placement ? placement : deal_gpus(shape, place_on(shape, std::move(best)), capacities);
}

std::optional<Placement> place_exactly(const Shape& shape, Capacities capacities) {
  return shape.extras->gpus_in_all != 0 ? place_with_total_of_gpus(shape, capacities)
                                        : place_with_required(shape, capacities);
}

std::optional<Placement> place_component(const Shape& shape, Capacities capacities) {
  if (!shape.extras) return choose_nodes(shape, capacities);
  const Extras& extras = *shape.extras;
  auto placement =
      place_exactly(extras.prefers_own_nodes ? shape.on_nodes(shape.tasks) : shape, capacities);
  if (!placement && (extras.prefers_own_nodes || extras.most_nodes != 0)) {
    Shape open = shape.on_nodes(1);
    open.nodes = 0;
    placement = place_exactly(open, capacities);
    if (placement && extras.most_nodes != 0 &&
        (placement->size() < shape.nodes || placement->size() > extras.most_nodes))
      placement.reset();
  }
  if (!placement) return std::nullopt;
  for (NodePlacement& share : *placement) share.tasks *= extras.group_size;
  return placement;
}

/// Places the components in turn. If one does not fit, gives its position in `order`.
tl::expected<Placement, std::size_t> place_in_order(const Shape& job,
                                                    const std::vector<std::uint32_t>& order,
                                                    Capacities capacities, bool may_share) {
  std::vector<Capacity> left(capacities.begin(), capacities.end());
  std::map<NodeId, NodePlacement> by_node;
  for (std::size_t turn = 0; turn < order.size(); ++turn) {
    const std::uint32_t component = order[turn];
    const auto part = place_component(component == 0 ? job : job.others[component - 1], left);
    if (!part) return tl::unexpected(turn);
    for (const NodePlacement& share : *part) {
      resource::Amounts& free =
          std::ranges::lower_bound(left, share.node, {}, &Capacity::node)->free;
      free -= may_share ? share.resources : resource::Amounts(free);
      NodePlacement& all =
          by_node.try_emplace(share.node, NodePlacement{.node = share.node, .at = share.at})
              .first->second;
      all.tasks += share.tasks;
      all.resources += share.resources;
      all.shares.push_back({component, share.tasks, share.resources});
    }
  }
  Placement placement;
  for (auto& [node, all] : by_node) {
    std::ranges::sort(all.shares, {}, &model::ComponentShare::component);
    if (job.others.empty()) all.shares.clear();
    placement.push_back(std::move(all));
  }
  return placement;
}

/// A component that finds no room goes first in the next try, since another may have taken the only
/// nodes that suit it.
std::optional<Placement> place_components(const Shape& job, Capacities capacities, bool may_share) {
  constexpr int kMostTries = 4;
  std::vector<std::uint32_t> order(job.others.size() + 1);
  std::iota(order.begin(), order.end(), 0);
  for (int tries = 0; tries < kMostTries; ++tries) {
    auto placement = place_in_order(job, order, capacities, may_share);
    if (placement) return std::move(*placement);
    if (placement.error() == 0) break;
    const auto misfit = order.begin() + static_cast<std::ptrdiff_t>(placement.error());
    std::rotate(order.begin(), misfit, misfit + 1);
  }
  return std::nullopt;
}

std::optional<Placement> place_on_one_node(const Shape& job, Capacities capacities) {
  Shape shared = job;
  shared.exclusive = false;
  for (Shape& part : shared.others) part.exclusive = false;
  const std::uint64_t cpus = job.cpus();
  for (const Capacity& capacity : capacities) {
    if (capacity.free.cpus < cpus || (job.exclusive && capacity.free != capacity.total)) continue;
    auto placement = place_components(shared, {&capacity, 1}, /*may_share=*/true);
    if (!placement) continue;
    if (job.exclusive) placement->front().resources = capacity.total;
    return placement;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Placement> place(const Shape& shape, std::span<const Capacity> capacities) {
  if (shape.arrangement == model::Arrangement::kPack) return place_on_one_node(shape, capacities);
  if (shape.others.empty()) return place_component(shape, capacities);
  auto placement = place_components(shape, capacities, /*may_share=*/false);
  if (placement || shape.arrangement == model::Arrangement::kScatter) return placement;
  return place_components(shape, capacities, /*may_share=*/true);
}

}  // namespace muster::schedule
