#include "schedule/steps/step_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/arithmetic.h"
#include "dialect/job_variables.h"

namespace muster::schedule {
namespace {

using Counts = std::vector<std::uint32_t>;
using Over = dialect::slurm::Distribution::Over;
using resource::Amounts;

struct StepSize {
  Counts nodes;  ///< The positions of those to choose from. The required ones come first.
  std::uint32_t required = 0;
  std::uint32_t tasks = 0;
  std::uint32_t least_nodes = 1;
  std::uint32_t most_nodes = 0;
};

Result<StepSize> nodes_allowed(const StepPart& part, std::span<const JobNode> nodes) {
  const model::Component& asked = part.asked;
  std::set<std::string_view> named(asked.only_nodes.begin(), asked.only_nodes.end());
  const std::set<std::string_view> excluded(asked.excluded_nodes.begin(),
                                            asked.excluded_nodes.end());
  const bool takes_others = named.empty() || asked.nodes > named.size();
  StepSize size;
  Counts others;
  for (std::uint32_t i = part.first_node; i < nodes.size(); ++i) {
    if (nodes[i].is_lost || excluded.contains(nodes[i].name)) continue;
    (named.erase(nodes[i].name) != 0 ? size.nodes : others).push_back(i);
  }
  if (!named.empty())
    return fail(
        {.cause = fmt::format("{} is not one of the job's nodes, or is excluded", *named.begin())});
  if (takes_others) {
    size.required = static_cast<std::uint32_t>(size.nodes.size());
    size.nodes.insert(size.nodes.end(), others.begin(), others.end());
  }
  if (size.nodes.size() >= asked.nodes.value_or(1)) return size;
  return fail({.cause = fmt::format("Only allocated {} nodes asked for {}", size.nodes.size(),
                                    asked.nodes.value_or(1))});
}

Result<StepSize> size_of(const StepPart& part, const model::Component& job,
                         std::span<const JobNode> nodes) {
  const model::Component& asked = part.asked;
  return nodes_allowed(part, nodes).map([&](StepSize size) {
    const auto all = static_cast<std::uint32_t>(size.nodes.size());
    const std::uint32_t count = std::min(asked.most_nodes.value_or(asked.nodes.value_or(all)), all);
    std::uint64_t usual = count;
    if (asked.tasks_per_node) {
      usual *= *asked.tasks_per_node;
    } else if (asked.gpus.in_all > 0U && asked.gpus.per_task > 0U) {
      usual = std::max(*asked.gpus.in_all / *asked.gpus.per_task, 1U);
    } else if (job.tasks || job.tasks_per_node) {
      usual = 0;
      for (const std::uint32_t i : std::span(size.nodes).first(count)) usual += nodes[i].tasks;
    }
    size.tasks = asked.tasks.value_or(std::min<std::uint64_t>(usual, UINT32_MAX));
    size.most_nodes =
        std::min({count, size.tasks, asked.gpus.in_all > 0U ? *asked.gpus.in_all : count});
    if (asked.tasks_per_node && !asked.nodes)
      size.most_nodes = std::min(size.most_nodes, divide_up(size.tasks, *asked.tasks_per_node));
    const bool needs_all = !asked.only_nodes.empty() || !asked.tasks;
    size.least_nodes = std::min(size.most_nodes, asked.nodes.value_or(needs_all ? count : 1));
    return size;
  });
}

/// Fits a step's tasks on one node.
class NodeFit {
 public:
  NodeFit(const StepPart& part, std::uint32_t cpus_per_task, const JobNode& node,
          const Holding& held)
      : part_(part),
        asked_(part.asked),
        cpus_per_task_(cpus_per_task),
        node_(node),
        held_(held),
        geometry_(node.hardware.topology.geometry()),
        free_(node.amounts) {
    free_ -= held.amounts;
    if (node.amounts.memory_mib == 0) free_.memory_mib = UINT64_MAX;
  }

  std::uint32_t slots(std::uint32_t most) const {
    most = std::min(most, asked_.tasks_per_node.value_or(most));
    if (asked_.cpus.overcommits) most = std::min(most, model::kMaxOvercommittedTasks);
    if (asked_.cpus.tasks_per_socket != 0 && node_.hardware.has_real_cpus)
      most = std::min(most, std::uint32_t{asked_.cpus.tasks_per_socket} * geometry_.sockets);
    return largest_that(
        0, most, [&](std::uint32_t tasks) { return holds(tasks, shares_out_gpus() ? 1 : 0); });
  }

  /// Whether the step asks for a number of GPUs that is to be shared out over its nodes.
  bool shares_out_gpus() const {
    return asked_.gpus.in_all > 0U && !asked_.per_node.gpus &&
           asked_.gpus.per_task.value_or(0) == 0;
  }

  bool holds(std::uint32_t tasks, std::uint32_t more_gpus) const {
    return free_.covers(needed_for(tasks, more_gpus));
  }

  Holding take(std::uint32_t tasks, std::uint32_t more_gpus) const {
    Amounts wanted = needed_for(tasks, more_gpus);
    if (!part_.is_exact) wanted.cpus = free_.cpus;
    settle_gpu_types(wanted, free_);
    const std::uint32_t each = asked_.cpus.tasks_per_socket;
    const std::uint32_t sockets = each == 0 ? 1 : divide_up(tasks, each);
    return {pick(node_.hardware, held_.share, wanted, sockets), wanted};
  }

 private:
  Amounts needed_for(std::uint32_t tasks, std::uint32_t more_gpus) const {
    const model::GpuRequest& gpus = asked_.gpus;
    Amounts wanted = asked_.per_node.or_else({});
    wanted.tmp_mib = 0;
    if (!asked_.per_node.gpus) {
      // As in Slurm, a step that does not mention GPUs gets all that its job has on the node.
      const std::uint64_t count = gpus.per_task        ? std::uint64_t{*gpus.per_task} * tasks
                                  : gpus.in_all        ? more_gpus
                                  : gpus.tasks_per_gpu ? divide_up(tasks, *gpus.tasks_per_gpu)
                                  : gpus.per_socket
                                      ? std::uint64_t{*gpus.per_socket} * geometry_.sockets
                                      : node_.amounts.gpus;
      wanted += resource::gpu_amounts(gpus.type, count);
    }
    const std::uint64_t cpus =
        std::max(asked_.cpus.overcommits ? 1 : std::uint64_t{tasks} * cpus_per_task_,
                 wanted.gpus * gpus.cpus_per_gpu.value_or(0));
    std::uint64_t cores =
        asked_.cpus.threads_per_core != 0 ? divide_up(cpus, asked_.cpus.threads_per_core) : 0;
    if (asked_.cpus.tasks_per_core != 0 && !asked_.cpus.overcommits)
      cores = std::max<std::uint64_t>(cores, divide_up(tasks, asked_.cpus.tasks_per_core));
    wanted.cpus = std::max(cpus, cores * geometry_.threads_per_core);
    if (asked_.cpus.overcommits)
      wanted.cpus = std::clamp<std::uint64_t>(std::uint64_t{tasks} * cpus_per_task_, 1,
                                              std::max<std::uint64_t>(free_.cpus, 1));
    if (asked_.per_node.memory_mib == 0U) wanted.memory_mib = node_.amounts.memory_mib;
    wanted.memory_mib += cpus * asked_.memory_per_cpu_mib.value_or(0) +
                         wanted.gpus * gpus.memory_per_gpu_mib.value_or(0);
    return wanted;
  }

  const StepPart& part_;
  const model::Component& asked_;
  std::uint32_t cpus_per_task_;
  const JobNode& node_;
  const Holding& held_;
  resource::Geometry geometry_;
  Amounts free_;
};

/// Takes the first nodes that have room, or the roomiest if those are too small. In order of node.
std::optional<Counts> choose_nodes(const StepSize& size, const Counts& slots) {
  Counts chosen = size.nodes;
  const auto is_full = [&](std::uint32_t i) { return slots[i] == 0; };
  if (std::ranges::any_of(std::span(chosen).first(size.required), is_full)) return std::nullopt;
  std::erase_if(chosen, is_full);
  const std::size_t count = std::min<std::size_t>(chosen.size(), size.most_nodes);
  const auto are_enough = [&] {
    std::uint64_t all = 0;
    for (const std::uint32_t i : std::span(chosen).first(count)) all += slots[i];
    return all >= size.tasks;
  };
  if (!are_enough())
    std::stable_sort(chosen.begin() + size.required, chosen.end(),
                     [&](auto a, auto b) { return slots[a] > slots[b]; });
  if (count < size.least_nodes || !are_enough()) return std::nullopt;
  chosen.resize(count);
  std::ranges::sort(chosen);
  return chosen;
}

/// Deals the tasks out in rounds, in which each node gets up to `hand` of them.
Counts deal_tasks(std::uint32_t tasks, const Counts& chosen, std::span<const Counts> bounds,
                  std::uint32_t hand) {
  Counts counts(bounds.back().size());
  Counts node_of_task;
  auto still_empty = static_cast<std::uint32_t>(chosen.size());
  for (const Counts& bound : bounds) {
    for (std::size_t before = SIZE_MAX;
         node_of_task.size() != std::exchange(before, node_of_task.size());) {
      for (const std::uint32_t i : chosen) {
        if (counts[i] >= bound[i]) continue;
        if (counts[i] == 0) --still_empty;
        const auto left = static_cast<std::uint32_t>(tasks - node_of_task.size()) - still_empty;
        const std::uint32_t more = std::min({hand, bound[i] - counts[i], left});
        counts[i] += more;
        node_of_task.insert(node_of_task.end(), more, i);
      }
    }
  }
  return node_of_task;
}

std::optional<Counts> distribute(const StepPart& part, const StepSize& size,
                                 std::span<const JobNode> nodes, const Counts& slots) {
  const auto chosen = choose_nodes(size, slots);
  if (!chosen) return std::nullopt;
  const dialect::slurm::Distribution& how = part.distribution;
  if (how.nodes == Over::kPlane)
    return deal_tasks(size.tasks, *chosen, {&slots, 1}, std::max(how.plane_size, 1U));

  // The job's own layout comes first, and so is kept by a step that is as large as the job.
  std::vector<Counts> bounds{slots, slots};
  for (const std::uint32_t i : *chosen) bounds[0][i] = std::clamp(nodes[i].tasks, 1U, slots[i]);
  Counts node_of_task = how.packs ? deal_tasks(size.tasks, *chosen, {&slots, 1}, UINT32_MAX)
                                  : deal_tasks(size.tasks, *chosen, bounds, 1);
  if (how.nodes != Over::kCyclic) std::ranges::sort(node_of_task);
  return node_of_task;
}

std::optional<Counts> as_listed(const StepPart& part, std::span<const JobNode> nodes,
                                Counts slots) {
  std::map<std::string_view, std::uint32_t> positions;
  for (std::uint32_t i = 0; i < nodes.size(); ++i) positions[nodes[i].name] = i;
  Counts node_of_task;
  for (const std::string& name : part.node_of_task) {
    const auto position = positions.find(name);
    if (position == positions.end() || slots[position->second]-- == 0) return std::nullopt;
    node_of_task.push_back(position->second);
  }
  return node_of_task;
}

std::optional<PartLayout> fit(const StepPart& part, const StepSize& size,
                              std::uint32_t cpus_per_task, std::span<const JobNode> nodes,
                              std::span<const Holding> held) {
  std::map<std::uint32_t, NodeFit> fits;
  Counts slots(nodes.size());
  for (const std::uint32_t i : size.nodes)
    slots[i] =
        fits.try_emplace(i, part, cpus_per_task, nodes[i], held[i]).first->second.slots(size.tasks);
  auto node_of_task = part.node_of_task.empty() ? distribute(part, size, nodes, slots)
                                                : as_listed(part, nodes, slots);
  if (!node_of_task) return std::nullopt;

  std::map<std::uint32_t, std::pair<std::uint32_t, std::uint32_t>> tasks_and_gpus;
  for (const std::uint32_t i : *node_of_task) ++tasks_and_gpus[i].first;
  for (std::uint32_t left = fits.begin()->second.shares_out_gpus() ? *part.asked.gpus.in_all : 0;
       left != 0;) {
    const std::uint32_t before = left;
    for (auto& [i, own] : tasks_and_gpus) {
      if (left == 0 || !fits.at(i).holds(own.first, own.second + 1)) continue;
      ++own.second;
      --left;
    }
    if (left == before) return std::nullopt;
  }
  PartLayout layout{.node_of_task = std::move(*node_of_task), .cpus_per_task = cpus_per_task};
  for (const auto& [i, own] : tasks_and_gpus)
    layout.holdings[i] = fits.at(i).take(own.first, own.second);
  return layout;
}

/// Opens with Slurm's words, which scripts look for.
Error misfit(StepPart part, const StepSize& size, std::span<const JobNode> nodes,
             std::span<const Holding> held) {
  const auto column = [&](auto member) {
    Counts counts;
    for (const std::uint32_t i : size.nodes)
      counts.push_back(static_cast<std::uint32_t>(nodes[i].amounts.*member));
    return dialect::fold_counts(counts);
  };
  model::Component& asked = part.asked;
  const std::uint32_t cpus_per_task =
      part.inherits_cpus_per_task ? 1 : asked.cpus_per_task.value_or(1);
  asked.per_node.memory_mib = asked.memory_per_cpu_mib = asked.gpus.memory_per_gpu_mib =
      std::nullopt;
  if (fit(part, size, cpus_per_task, nodes, held)) {
    return {.cause =
                fmt::format("Memory required by task is not available: the job's nodes have {} MiB",
                            column(&Amounts::memory_mib)),
            .remedy = "ask for less, or for a larger job"};
  }
  asked.per_node = {.gpus = 0};
  asked.gpus = {};
  if (fit(part, size, cpus_per_task, nodes, held)) {
    return {.cause = fmt::format(
                "Invalid generic resource (gres) specification: the job's nodes have {} GPUs{}{}",
                column(&Amounts::gpus),
                nodes.front().amounts.named.empty() ? "" : ", and the first has ",
                resource::format_amounts(nodes.front().amounts.named)),
            .remedy = "ask for them when you submit the job"};
  }
  return {.cause = fmt::format("More processors requested than permitted: {} of {} do not fit on "
                               "{} of a job with {} CPUs",
                               count_of(size.tasks, "task"), count_of(cpus_per_task, "CPU"),
                               count_of(size.most_nodes, "node"), column(&Amounts::cpus)),
          .remedy = "ask for a larger job, or add --overcommit"};
}

}  // namespace

Holding& Holding::operator+=(const Holding& more) {
  share += more.share;
  amounts += more.amounts;
  return *this;
}

Holding& Holding::operator-=(const Holding& fewer) {
  share -= fewer.share;
  amounts -= fewer.amounts;
  return *this;
}

Result<PartLayout> lay_out(const StepPart& part, const model::Component& job,
                           std::span<const JobNode> nodes, std::span<const Holding> held) {
  const auto size = size_of(part, job, nodes);
  if (!size) return fail(size.error());
  std::uint32_t cpus_per_task = part.asked.cpus_per_task.value_or(1);
  // A step may cut the job's CPUs into more tasks than the job did.
  if (part.inherits_cpus_per_task && cpus_per_task > 1 &&
      !fit(part, *size, cpus_per_task, nodes, std::vector<Holding>(nodes.size())))
    cpus_per_task = 1;
  if (auto layout = fit(part, *size, cpus_per_task, nodes, held)) return std::move(*layout);
  return fail(misfit(part, *size, nodes, held));
}

}  // namespace muster::schedule
