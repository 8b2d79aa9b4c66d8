// What a job's request comes to, before any node is chosen.

#include <set>

#include "base/arithmetic.h"
#include "resource/gpus.h"
#include "schedule/placement.h"

namespace muster::schedule {
namespace {

/// Makes each chunk one task of the shape, so that several can share a node.
void make_chunks(Shape& shape, Extras& extras, model::Arrangement arrangement) {
  extras.group_size = std::exchange(shape.most_tasks_per_node, UINT32_MAX);
  extras.per_task = std::exchange(shape.per_node, {});
  extras.prefers_own_nodes = arrangement == model::Arrangement::kFree;
  shape.cpus_per_task = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(std::uint64_t{shape.cpus_per_task} * extras.group_size, UINT32_MAX));
  shape.tasks = std::exchange(shape.nodes, 0);
}

void add_gpus(const model::Component& job, Shape& shape, Extras& extras) {
  const model::GpuRequest& gpus = job.gpus;
  extras.cpus_per_gpu = gpus.cpus_per_gpu.value_or(0);
  extras.memory_per_gpu_mib = gpus.memory_per_gpu_mib.value_or(0);
  if (gpus.per_socket && !job.per_node.gpus)
    shape.per_node +=
        resource::gpu_amounts(gpus.type, std::uint64_t{*gpus.per_socket} * job.cpus.least.sockets);

  if (shape.per_node.gpus != 0) {
    // The counts for each task and for the job then only bound the tasks and the nodes.
    if (gpus.per_task > 0U)
      shape.most_tasks_per_node =
          std::min(shape.most_tasks_per_node,
                   static_cast<std::uint32_t>(shape.per_node.gpus / *gpus.per_task));
    if (gpus.in_all > 0U && shape.nodes == 0) {
      shape.nodes = divide_up(*gpus.in_all, shape.per_node.gpus);
      shape.tasks = std::max(shape.tasks, shape.nodes);
    }
  } else if (gpus.per_task > 0U && gpus.in_all <= std::uint64_t{*gpus.per_task} * shape.tasks) {
    extras.per_task = resource::gpu_amounts(gpus.type, *gpus.per_task);
  } else if (gpus.tasks_per_gpu && shape.tasks % *gpus.tasks_per_gpu == 0 &&
             shape.tasks / *gpus.tasks_per_gpu >= std::max(shape.nodes, gpus.in_all.value_or(0))) {
    extras.group_size = *gpus.tasks_per_gpu;
    extras.per_task = resource::gpu_amounts(gpus.type, 1);
    shape.tasks /= extras.group_size;
    shape.most_tasks_per_node /= extras.group_size;
    shape.cpus_per_task = static_cast<std::uint32_t>(std::min<std::uint64_t>(
        std::uint64_t{shape.cpus_per_task} * extras.group_size, UINT32_MAX));
  } else if (gpus.in_all > 0U || gpus.tasks_per_gpu) {
    extras.gpus_in_all =
        gpus.in_all > 0U ? *gpus.in_all : divide_up(shape.tasks, *gpus.tasks_per_gpu);
    extras.gpu_type = gpus.type;
  }
}

resource::Amounts least_for(const Shape& shape) {
  const std::uint32_t nodes = std::max(shape.nodes, 1U);
  resource::Amounts least = shape.per_node * nodes;
  std::uint64_t cpus = std::uint64_t{shape.tasks} * shape.cpus_per_task;
  if (shape.extras) {
    const Extras& extras = *shape.extras;
    least += extras.per_task * shape.tasks;
    least += resource::gpu_amounts(extras.gpu_type, extras.gpus_in_all);
    least.memory_mib += least.gpus * extras.memory_per_gpu_mib;
    if (extras.cpus.overcommits) cpus = std::uint64_t{nodes} * shape.cpus_per_task;
    cpus = std::max(cpus, least.gpus * extras.cpus_per_gpu);
  }
  least.cpus = std::max(least.cpus, cpus);
  least.memory_mib += least.cpus * shape.memory_per_cpu_mib;
  return least;
}

}  // namespace

std::uint64_t Shape::least_cpus() const { return totals_of(*this).resources.cpus; }

bool Shape::may_use(NodeId node) const {
  const auto allows = [&](const Shape& part) {
    return !part.allowed || (*part.allowed)[number(node)];
  };
  return allows(*this) || std::ranges::any_of(others, allows);
}

Shape Shape::on_nodes(std::uint32_t count) const {
  Shape exact = *this;
  if (extras && extras->tasks_follow_nodes) exact.tasks = tasks / std::max(nodes, 1U) * count;
  exact.nodes = count;
  if (extras) exact.extras->most_nodes = 0;
  return exact;
}

std::strong_ordering Shape::operator<=>(const Shape& other) const {
  const auto own_parts = [](const Shape& s) {
    return std::tie(s.nodes, s.tasks, s.most_tasks_per_node, s.cpus_per_task, s.per_node,
                    s.memory_per_cpu_mib, s.all_memory, s.exclusive, s.allowed, s.extras,
                    s.arrangement);
  };
  std::strong_ordering order = own_parts(*this) <=> own_parts(other);
  if (std::is_eq(order)) order = others.size() <=> other.others.size();
  for (std::size_t i = 0; std::is_eq(order) && i < others.size(); ++i)
    order = own_parts(others[i]) <=> own_parts(other.others[i]);
  return order;
}

Shape shape_of(const model::Component& job, model::Arrangement arrangement) {
  const std::uint32_t per_node = job.tasks_per_node.value_or(1);
  Shape shape{.nodes = job.nodes.value_or(0),
              .tasks = job.tasks.value_or(job.nodes.value_or(1) * per_node),
              .most_tasks_per_node = job.tasks_per_node.value_or(UINT32_MAX),
              .cpus_per_task = job.cpus_per_task.value_or(1),
              .per_node = job.per_node.or_else({}),
              .memory_per_cpu_mib = job.memory_per_cpu_mib.value_or(0),
              .all_memory = job.per_node.memory_mib == 0U,
              .exclusive = job.exclusive};
  const bool may_grow_for_gpus = job.gpus.in_all > 0U && !job.tasks && !job.per_node.gpus;
  if (!job.nodes && job.tasks_per_node && !may_grow_for_gpus)
    shape.nodes = divide_up(shape.tasks, per_node);

  Extras extras{.cpus = job.cpus};
  const bool names_each_host = job.only_nodes.size() == job.nodes;
  if (job.threads_per_chunk && job.tasks_per_node && !job.tasks && shape.nodes > 1 &&
      !names_each_host && arrangement != model::Arrangement::kScatter) {
    make_chunks(shape, extras, arrangement);
  } else {
    add_gpus(job, shape, extras);
  }
  extras.most_nodes = job.most_nodes.value_or(0);
  extras.grows = job.most_nodes && !job.wants_fewest_nodes;
  if (extras == Extras{} && !job.per_node.cpus && job.required_nodes.empty()) return shape;
  extras.tasks_follow_nodes = !job.tasks && !job.threads_per_chunk;
  shape.extras = std::move(extras);
  return shape;
}

Shape shape_of(const model::JobSpec& job) {
  Shape shape = shape_of(job.first(), job.arrangement);
  shape.arrangement = job.arrangement;
  for (const model::Component& part : std::span(job.components).subspan(1))
    shape.others.push_back(shape_of(part, job.arrangement));
  return shape;
}

Totals totals_of(const Shape& shape) {
  Totals least{1, least_for(shape), std::max(shape.nodes, 1U)};
  for (const Shape& part : shape.others) {
    least.resources += least_for(part);
    least.nodes = std::max<std::uint64_t>(least.nodes, part.nodes);  // Parts may share nodes.
  }
  return least;
}

Totals with_licences(Totals totals, const resource::NamedAmounts& licences) {
  for (const auto& [name, count] : licences)
    resource::add_amount(totals.resources.named, std::string(kLicencePrefix) + name, count);
  return totals;
}

Totals totals_of(const Placement& placement) {
  Totals totals{.jobs = 1, .nodes = placement.size()};
  for (const NodePlacement& share : placement) totals.resources += share.resources;
  return totals;
}

std::size_t count_switches(const Placement& placement) {
  std::set<SwitchId> switches;
  for (const NodePlacement& share : placement) switches.insert(share.at);
  return switches.size();
}

}  // namespace muster::schedule
