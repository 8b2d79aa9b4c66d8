#include "verdict/slow/tasks.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/host_list.h"

namespace muster::verdict {

double ProbedTask::share_waiting() const {
  return static_cast<double>(probe->stacks.looks_waiting) / std::max(probe->stacks.looks, 1U);
}

ProbedTasks tasks_of(std::span<const NodeProbe> nodes) {
  ProbedTasks all;
  for (const NodeProbe& node : nodes) {
    for (const TaskProbe& task : node.tasks) all.push_back({&node, &task});
  }
  return all;
}

ProbedTasks tasks_that(ProbedTasks tasks, const std::function<bool(const ProbedTask&)>& test) {
  std::erase_if(tasks, std::not_fn(test));
  return tasks;
}

std::vector<ProbedTasks> launches_among(const ProbedTasks& tasks) {
  std::map<model::TaskName, ProbedTasks> by_launch;
  for (const ProbedTask& task : tasks) {
    if (task->name.rank) by_launch[{task->name.step, task->name.world}].push_back(task);
  }
  std::vector<ProbedTasks> launches;
  launches.reserve(by_launch.size());
  for (auto& [name, ranks] : by_launch) launches.push_back(std::move(ranks));
  return launches;
}

Strings hosts_of(const ProbedTasks& tasks) {
  Strings hosts;
  for (const ProbedTask& task : tasks) hosts.push_back(task.node->node);
  drop_repeats(hosts);
  return hosts;
}

std::string name_tasks(const ProbedTasks& tasks) {
  constexpr std::size_t kMostParts = 3;
  constexpr std::size_t kLongestList = 60;
  Strings parts;
  for (const ProbedTasks& launch : launches_among(tasks)) {
    std::vector<ProcessId> ranks;
    for (const ProbedTask& task : launch) ranks.push_back({.rank = Rank{*task->name.rank}});
    std::string& part = parts.emplace_back(name_ranks(ranks));
    if (part.size() > kLongestList) part = count_of(ranks.size(), "rank");
    if (const auto step = launch.front()->name.step; step > 0U)
      part += fmt::format(" of step {}", *step);
  }
  for (const ProbedTask& task : tasks) {
    if (!task->name.rank) parts.push_back(task->program);
  }
  drop_repeats(parts);
  return parts.size() > kMostParts ? count_of(tasks.size(), "task") : join(parts, " and ");
}

std::string name_with_hosts(const ProbedTasks& tasks) {
  return fmt::format("{} on {}", name_tasks(tasks), fold_hosts(hosts_of(tasks)));
}

std::vector<TaskGroup> group_by_stack(const ProbedTasks& launch) {
  // Positions stand for ranks, which need not be unique under a launcher that names no world.
  std::vector<RankSample> samples;
  for (const ProbedTask& task : launch)
    samples.push_back(
        {.process = {.rank = id_at<Rank>(samples.size())}, .stack = task->stacks.stack});
  std::vector<StackGroup> merged = merge_stacks(samples);
  const auto odd = odd_one_out(merged);
  std::vector<TaskGroup> groups;
  for (StackGroup& alike : merged) {
    TaskGroup& group =
        groups.emplace_back(TaskGroup{{}, std::move(alike.stack), alike.processes.front() == odd});
    for (const ProcessId process : alike.processes)
      group.tasks.push_back(launch[number(process.rank)]);
  }
  return groups;
}

Strings notes_on_silence(std::span<const NodeProbe> nodes) {
  Strings silent;
  for (const NodeProbe& node : nodes) {
    if (!node.has_answered) silent.push_back(node.node);
  }
  return silent.empty() ? Strings{} : Strings{fold_hosts(silent) + " did not answer"};
}

JobStacks stacks_of(std::span<const NodeProbe> nodes) {
  constexpr std::size_t kMostGroups = 200;
  const ProbedTasks tasks = tasks_of(nodes);
  std::vector<ProbedTasks> launches = launches_among(tasks);
  if (launches.empty()) launches = {tasks};

  JobStacks shown{.notes = notes_on_silence(nodes)};
  std::size_t left_out = 0;
  for (std::uint32_t world = 0; world < launches.size(); ++world) {
    for (const TaskGroup& group : group_by_stack(launches[world])) {
      if (shown.groups.size() == kMostGroups) {
        left_out += group.tasks.size();
        continue;
      }
      shown.groups.push_back(
          {name_with_hosts(group.tasks), {}, group.is_odd_one_out, stack_lines(group.stack)});
      for (const ProbedTask& task : group.tasks)
        shown.groups.back().members.push_back({world, task->name.rank, task.node->node});
    }
  }
  if (left_out != 0)
    shown.notes.push_back(fmt::format("{} at yet other places", count_of(left_out, "rank")));
  return shown;
}

}  // namespace muster::verdict
