#include "schedule/placement.h"

#include <algorithm>

namespace muster::schedule {
namespace {

struct Offer {
  std::uint32_t room = 0;  ///< For how many of the job's tasks.
  std::uint32_t node = 0;
  std::uint32_t tasks = 0;
};

using Offers = std::vector<Offer>;

std::uint32_t room_for(const Shape& shape, const Room& room) {
  const Resources& free = room.free;
  if (free.cpus < shape.cpus_per_task || free.gpus < shape.gpus_per_node ||
      free.memory_mib < shape.memory_per_node_mib || (shape.exclusive && free != room.total) ||
      (shape.all_memory && free.memory_mib != room.total.memory_mib)) {
    return 0;
  }
  std::uint64_t cpus = free.cpus;
  if (shape.memory_per_cpu_mib != 0)
    cpus = std::min(cpus, free.memory_mib / shape.memory_per_cpu_mib);
  return std::min(static_cast<std::uint32_t>(cpus / shape.cpus_per_task),
                  shape.most_tasks_per_node);
}

Resources resources_for(const Shape& shape, std::uint32_t tasks, const Room& room) {
  if (shape.exclusive) return room.total;
  const std::uint32_t cpus = tasks * shape.cpus_per_task;
  return {cpus,
          shape.all_memory ? room.total.memory_mib
                           : shape.memory_per_node_mib + cpus * shape.memory_per_cpu_mib,
          shape.gpus_per_node};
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

}  // namespace

Resources& Resources::operator+=(const Resources& more) {
  cpus += more.cpus;
  memory_mib += more.memory_mib;
  gpus += more.gpus;
  return *this;
}

Resources& Resources::operator-=(const Resources& fewer) {
  cpus -= std::min(cpus, fewer.cpus);
  memory_mib -= std::min(memory_mib, fewer.memory_mib);
  gpus -= std::min(gpus, fewer.gpus);
  return *this;
}

Shape shape_of(const request::Job& job) {
  const std::uint32_t per_node = job.tasks_per_node.value_or(1);
  Shape shape{.nodes = job.nodes.value_or(0),
              .tasks = job.tasks.value_or(job.nodes.value_or(1) * per_node),
              .most_tasks_per_node = job.tasks_per_node.value_or(UINT32_MAX),
              .cpus_per_task = job.cpus_per_task.value_or(1),
              .memory_per_node_mib = job.memory_per_node_mib.value_or(0),
              .memory_per_cpu_mib = job.memory_per_cpu_mib.value_or(0),
              .gpus_per_node = job.gpus_per_node.value_or(0),
              .all_memory = job.memory_per_node_mib == 0U,
              .exclusive = job.exclusive};
  if (!job.nodes && job.tasks_per_node) shape.nodes = (shape.tasks + per_node - 1) / per_node;
  return shape;
}

std::optional<Placement> place(const Shape& shape, std::span<const Room> rooms) {
  Offers offers;
  std::uint64_t all_room = 0;
  for (std::uint32_t node = 0; node < rooms.size(); ++node) {
    const std::uint32_t room = room_for(shape, rooms[node]);
    if (room == 0 || (shape.allowed && !(*shape.allowed)[node])) continue;
    offers.push_back({room, node});
    all_room += room;
  }
  if (all_room < shape.tasks) return std::nullopt;
  // Of nodes with equal room, those without GPUs go first, so that the GPUs stay within reach.
  std::ranges::sort(offers, {}, [&](const Offer& offer) {
    const Resources& free = rooms[offer.node].free;
    return std::tuple(offer.room, free.gpus, free.cpus, offer.node);
  });
  auto taken = shape.nodes == 0 ? std::optional(on_fewest_nodes(shape.tasks, std::move(offers)))
                                : on_exactly(shape.nodes, shape.tasks, offers);
  if (!taken) return std::nullopt;
  std::ranges::sort(*taken, {}, &Offer::node);
  Placement placement;
  for (const Offer& offer : *taken) {
    placement.push_back(
        {NodeId{offer.node}, offer.tasks, resources_for(shape, offer.tasks, rooms[offer.node])});
  }
  return placement;
}

}  // namespace muster::schedule
