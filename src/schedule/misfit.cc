#include "schedule/misfit.h"

#include <fmt/core.h>

#include "base/arithmetic.h"
#include "resource/gpus.h"
#include "schedule/node_choice.h"

namespace muster::schedule {
namespace {

using resource::Amounts;

/// The first resource of which `wanted` has more, as "4 GPUs", and how much of it `there` has.
std::optional<std::pair<std::string, std::string>> shortfall(const Amounts& wanted,
                                                             const Amounts& there) {
  if (wanted.cpus > there.cpus) return {{count_of(wanted.cpus, "CPU"), std::to_string(there.cpus)}};
  if (wanted.memory_mib > there.memory_mib)
    return {{fmt::format("{} MiB of memory", wanted.memory_mib),
             fmt::format("{} MiB", there.memory_mib)}};
  if (wanted.gpus > there.gpus) return {{count_of(wanted.gpus, "GPU"), std::to_string(there.gpus)}};
  if (wanted.tmp_mib > there.tmp_mib)
    return {{fmt::format("{} MiB of local disk", wanted.tmp_mib),
             fmt::format("{} MiB", there.tmp_mib)}};
  for (const resource::NamedAmount& one : wanted.named) {
    const std::uint64_t count = resource::amount_of(there.named, one.name);
    if (one.count > count)
      return {{fmt::format("{} of {}", one.count, one.name), std::to_string(count)}};
  }
  return std::nullopt;
}

/// Says so if the shape would fit with one of its extras taken away.
std::optional<std::string> extra_in_the_way(const Shape& shape,
                                            std::span<const Capacity> capacities) {
  const auto fits_after = [&](const auto& change) {
    Shape less = shape;
    change(*less.extras);
    return place(less, capacities).has_value();
  };
  if (fits_after([](Extras& extras) { extras.required.clear(); }))
    return "a node that it names is not open to it, or is too small";
  if (fits_after([](Extras& extras) { extras.cpus.least = {}; }))
    return "too few nodes have that many sockets, cores and threads";
  if (fits_after([](Extras& extras) { extras.cpus.tasks_per_socket = 0; }))
    return "the nodes have too few sockets for so few tasks on each";
  if (fits_after([](Extras& extras) { extras.cpus = {}; }))
    return "it asks for whole cores, and the nodes have that many CPUs only as threads";
  if (shape.extras->gpus_in_all != 0 && fits_after([](Extras& extras) { extras.gpus_in_all = 0; }))
    return fmt::format("its {} need more nodes than it has tasks, or has asked for",
                       count_of(shape.extras->gpus_in_all, "GPU"));
  return std::nullopt;
}

}  // namespace

std::string why_it_cannot_fit(const Shape& shape, std::span<const Capacity> capacities) {
  std::uint64_t nodes = 0;
  Amounts all;
  Capacity largest;
  for (const Capacity& capacity : capacities) {
    if (!shape.may_use(capacity.node) || capacity.total.cpus == 0) continue;
    ++nodes;
    all += capacity.total;
    largest.total = most_of(largest.total, capacity.total);
  }
  if (nodes < std::max(shape.nodes, 1U)) {
    return fmt::format("it needs {}, and its queue, features and node lists leave it {}",
                       count_of(std::max(shape.nodes, 1U), "node"), nodes);
  }
  const std::uint32_t most_nodes =
      shape.arrangement == model::Arrangement::kPack
          ? 1
          : std::max(shape.nodes, shape.extras ? shape.extras->most_nodes : 0);
  const auto on_one = [&](std::uint32_t count) {
    return most_nodes == 0 ? std::min(count, 1U) : divide_up(count, most_nodes);
  };
  Shape shared = shape;
  shared.exclusive = shared.all_memory = false;
  const Amounts one = resources_for(shared, on_one(shape.tasks), largest,
                                    on_one(shape.extras ? shape.extras->gpus_in_all : 0));
  if (const auto lack = shortfall(one, largest.total))
    return fmt::format("it needs {} on a node, and the most that one open to it has is {}",
                       lack->first, lack->second);
  if (const auto lack = shortfall(totals_of(shape).resources, all))
    return fmt::format("it needs {}, and the nodes open to it have {}", lack->first, lack->second);
  return (shape.extras ? extra_in_the_way(shape, capacities) : std::nullopt)
      .value_or("the nodes open to it do not have enough CPUs, memory and GPUs together");
}

std::string what_it_lacks(Shape shape, std::span<const Capacity> capacities) {
  const auto fits_after = [&](const auto& change) {
    change(shape);
    for (Shape& part : shape.others) change(part);
    return place(shape, capacities).has_value();
  };
  const auto drop = [](Shape& part, const auto& from) {
    from(part.per_node);
    if (part.extras) from(part.extras->per_task);
  };
  if (fits_after([](Shape& part) { part.exclusive = false; })) return "whole nodes";
  if (fits_after([](Shape& part) {
        if (part.extras) part.extras->required.clear();
      }))
    return "the nodes that it names";
  if (fits_after([&](Shape& part) {
        if (part.extras) part.extras->gpus_in_all = 0;
        drop(part, [](Amounts& amounts) {
          amounts.gpus = 0;
          std::erase_if(amounts.named,
                        [](const auto& one) { return !resource::gpu_type_in(one.name).empty(); });
        });
      })) {
    return "GPUs";
  }
  std::string named = resource::format_amounts(totals_of(shape).resources.named);
  if (fits_after([&](Shape& part) { drop(part, [](Amounts& amounts) { amounts.named.clear(); }); }))
    return named;
  if (fits_after([&](Shape& part) { drop(part, [](Amounts& amounts) { amounts.tmp_mib = 0; }); }))
    return "local disk space";
  const bool is_memory = fits_after([&](Shape& part) {
    drop(part, [](Amounts& amounts) { amounts.memory_mib = 0; });
    part.memory_per_cpu_mib = 0;
    part.all_memory = false;
  });
  return is_memory ? "memory" : "CPUs";
}

}  // namespace muster::schedule
