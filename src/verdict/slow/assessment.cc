#include "verdict/slow/assessment.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"

namespace muster::verdict {
namespace {

constexpr std::uint32_t kIdleGpuPercent = 5;

struct Totals {
  explicit Totals(std::span<const NodeProbe> nodes) {
    for (const NodeProbe& node : nodes) {
      if (!node.has_answered) continue;
      double busy_here = 0;
      for (const TaskProbe& task : node.tasks) busy_here += task.cpus;
      busy += busy_here / (1 - std::min(node.speed.stolen, 0.5));
      cores += node.cores;
      gpu_count += node.gpu_count;
      if (busy_here < 0.05) idle_nodes.push_back(node.node);
      for (const model::GpuUsage& gpu : node.gpus) {
        if (gpu.percent) gpus.push_back(gpu);
      }
    }
  }

  double busy = 0;
  std::size_t cores = 0;
  std::size_t gpu_count = 0;
  std::vector<model::GpuUsage> gpus;  ///< Those whose use is known.
  Strings idle_nodes;
};

std::optional<Assessment> find_idle_gpus(const Totals& totals) {
  constexpr std::size_t kMostNamed = 4;
  Strings names;
  Strings hosts;
  for (const model::GpuUsage& gpu : totals.gpus) {
    if (gpu.percent >= kIdleGpuPercent) continue;
    names.push_back(fmt::format("{} on {}", gpu.id, gpu.node));
    hosts.push_back(gpu.node);
  }
  if (names.empty()) return std::nullopt;
  drop_repeats(hosts);
  const bool are_all = names.size() == totals.gpu_count;
  return Assessment{
      .bottleneck = Bottleneck::kIdleGpus,
      .verdict = {
          .hosts = hosts,
          .summary = fmt::format(
              "it leaves {} of its {} idle ({})", names.size(), count_of(totals.gpu_count, "GPU"),
              names.size() <= kMostNamed ? join(names, ", ") : "on " + fold_hosts(hosts)),
          .advice = are_all ? "see that the program was built for GPUs and told to use them, and "
                              "that its input keeps up"
                            : "start a rank for each GPU and have each choose its own, or ask for "
                              "fewer"}};
}

/// A job on GPUs is given CPUs to go with them, and need not fill those.
std::optional<Assessment> find_idle_cpus(const Totals& totals, const ProbedTasks& tasks) {
  const auto cores = static_cast<double>(totals.cores);
  if (totals.gpu_count != 0 || totals.busy >= 0.6 * cores || cores - totals.busy < 0.7)
    return std::nullopt;
  Assessment found{.bottleneck = Bottleneck::kIdleCpus};
  Verdict& verdict = found.verdict;
  verdict.summary = fmt::format("it keeps only {:.1f} of its {} busy", totals.busy,
                                count_of(totals.cores, "core"));
  verdict.advice = "start more ranks or threads, or ask for fewer CPUs";
  const ProbedTasks resting = tasks_that(tasks, [](const ProbedTask& task) {
    return task->name.rank && !task->is_new && task->cpus < 0.5;
  });
  if (!resting.empty()) {
    verdict.summary += fmt::format(": {} mostly sleep{}", name_with_hosts(resting),
                                   resting.size() == 1 ? "s" : "");
    verdict.advice = "muster stacks shows what they wait for";
  } else if (!totals.idle_nodes.empty() && totals.busy >= 0.05) {
    verdict.hosts = totals.idle_nodes;
    verdict.summary += ": it runs nothing on " + fold_hosts(totals.idle_nodes);
    verdict.advice = "start the program with srun or mpirun, or ask for one node";
  }
  return found;
}

Assessment describe_sound(const Totals& totals, const ProbedTasks& tasks) {
  Strings facts{
      fmt::format("it keeps {:.1f} of its {} busy", totals.busy, count_of(totals.cores, "core"))};
  if (!totals.gpus.empty()) {
    double sum = 0;
    for (const model::GpuUsage& gpu : totals.gpus) sum += *gpu.percent;
    facts.push_back(fmt::format("its GPUs are {} busy",
                                percent(sum / 100 / static_cast<double>(totals.gpus.size()))));
  }
  const auto has_waited = [](const ProbedTask& task) { return task->stacks.looks_waiting != 0; };
  if (std::ranges::any_of(tasks, has_waited)) facts.emplace_back("no rank holds the others up");
  if (totals.gpus.size() < totals.gpu_count && totals.busy < 0.5) {
    return {.bottleneck = Bottleneck::kUnknown,
            .verdict = {.summary = facts.front() + ", and the use of its GPUs cannot be measured"}};
  }
  Assessment sound{.verdict = {.summary = "it looks sound: " + join(facts, ", and ")}};
  if (!totals.idle_nodes.empty() && totals.gpu_count == 0)
    sound.verdict.notes.push_back("it runs nothing on " + fold_hosts(totals.idle_nodes));
  return sound;
}

Assessment find_bottleneck(std::span<const NodeProbe> nodes, const ProbedTasks& tasks) {
  if (stands_still(nodes)) {
    Assessment found = find_blocked(tasks).value_or(describe_standstill(tasks));
    found.stands_still = true;
    return found;
  }
  for (const auto find :
       {find_swapping, find_blocked, find_contention, find_slow_cpus, find_slow_rank}) {
    if (auto found = find(tasks)) return *found;
  }
  // What is seen of the rest would then be only an effect.
  if (const Strings silent = notes_on_silence(nodes); !silent.empty())
    return {.bottleneck = Bottleneck::kUnknown, .verdict = {.summary = silent.front()}};
  const Totals totals(nodes);
  for (const auto& found :
       {find_idle_gpus(totals), find_communication(tasks), find_idle_cpus(totals, tasks)}) {
    if (found) return *found;
  }
  return describe_sound(totals, tasks);
}

}  // namespace

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

Assessment blaming(Bottleneck bottleneck, const ProbedTasks& tasks, std::string summary,
                   std::string advice) {
  Assessment found{.bottleneck = bottleneck,
                   .verdict = {.summary = std::move(summary), .advice = std::move(advice)}};
  for (const ProbedTask& task : tasks) {
    if (task->name.rank) found.ranks.push_back(*task->name.rank);
  }
  std::ranges::sort(found.ranks);
  const Strings hosts = hosts_of(tasks);
  if (hosts.size() == 1) {
    found.verdict.host = hosts.front();
  } else {
    found.verdict.hosts = hosts;
  }
  if (tasks.size() == 1) {
    found.verdict.rank = tasks.front()->name.rank;
    found.verdict.stack = stack_lines(group_by_stack(tasks).front().stack);
  }
  return found;
}

Assessment assess(std::span<const NodeProbe> nodes) {
  const ProbedTasks tasks = tasks_of(nodes);
  Assessment found = find_bottleneck(nodes, tasks);
  Strings& notes = found.verdict.notes;
  for (std::string& note : notes_on_silence(nodes)) {
    if (note != found.verdict.summary) notes.push_back(std::move(note));
  }
  const auto robbed =
      std::ranges::max_element(nodes, {}, [](const NodeProbe& node) { return node.speed.stolen; });
  if (robbed != nodes.end() && robbed->speed.stolen >= 0.15 &&
      found.bottleneck != Bottleneck::kSlowNode) {
    notes.push_back(fmt::format("meanwhile the hypervisor of {} took {} of the CPUs' time",
                                robbed->node, percent(robbed->speed.stolen)));
  }
  const ProbedTasks unseen = tasks_that(tasks, [](const ProbedTask& task) {
    return task->name.rank && task->stacks.looks == 0 && task->blocked == 0 && !task->is_new;
  });
  if (!unseen.empty()) {
    notes.push_back(fmt::format("no stack of {} could be read, so waiting may have been missed",
                                name_with_hosts(unseen)));
  }
  return found;
}

}  // namespace muster::verdict
