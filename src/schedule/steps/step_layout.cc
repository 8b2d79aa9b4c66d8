#include "schedule/steps/step_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/host_list.h"

namespace muster::schedule {
namespace {

using Counts = std::vector<std::uint32_t>;

struct StepSize {
  Counts nodes;  ///< The positions of those to choose from.
  std::uint32_t tasks = 0;
  std::uint32_t least_nodes = 1;
  std::uint32_t most_nodes = 0;
  std::uint32_t cpus_per_task = 1;
};

Result<Counts> nodes_allowed(const StepRequest& step,
                             std::span<const dialect::NodeShare> allocation) {
  const model::JobSpec& stated = step.stated;
  for (const std::string& name : stated.first().only_nodes) {
    if (std::ranges::count(allocation, name, &dialect::NodeShare::node) != 0) continue;
    return fail({.cause = fmt::format("{} is not one of the job's nodes", name)});
  }
  Counts allowed;
  for (std::uint32_t i = step.first_node; i < allocation.size(); ++i) {
    const auto is_in = [&](const Strings& list) {
      return std::ranges::count(list, allocation[i].node) != 0;
    };
    if ((stated.first().only_nodes.empty() || is_in(stated.first().only_nodes)) &&
        !is_in(stated.first().excluded_nodes)) {
      allowed.push_back(i);
    }
  }
  if (allowed.size() >= stated.first().nodes.value_or(1)) return allowed;
  return fail({.cause = fmt::format("Only allocated {} nodes asked for {}", allowed.size(),
                                    stated.first().nodes.value_or(1))});
}

StepSize size_of(const StepRequest& step, const model::JobSpec& job,
                 std::span<const dialect::NodeShare> allocation, Counts allowed) {
  const model::JobSpec& stated = step.stated;
  const auto nodes = stated.first().nodes.value_or(static_cast<std::uint32_t>(allowed.size()));
  std::uint32_t jobs_tasks = 0;
  for (const std::uint32_t i : std::span(allowed).first(nodes)) jobs_tasks += allocation[i].tasks;
  const std::uint32_t usual = stated.first().tasks_per_node ? *stated.first().tasks_per_node * nodes
                              : job.first().tasks || job.first().tasks_per_node ? jobs_tasks
                                                                                : nodes;
  const std::uint32_t tasks = stated.first().tasks.value_or(usual);
  const std::uint32_t most_nodes = std::min(nodes, tasks);
  const bool needs_all =
      stated.first().nodes || !stated.first().only_nodes.empty() || !stated.first().tasks;
  return {std::move(allowed), tasks, needs_all ? most_nodes : 1, most_nodes,
          stated.first().cpus_per_task.value_or(job.first().cpus_per_task.value_or(1))};
}

std::optional<StepLayout> fit(const StepRequest& step, const StepSize& size,
                              std::span<const dialect::NodeShare> allocation,
                              std::span<const std::uint32_t> cpus) {
  const auto slots_on = [&](std::uint32_t i) {
    return std::min(step.overcommits && cpus[i] > 0 ? size.tasks : cpus[i] / size.cpus_per_task,
                    step.stated.first().tasks_per_node.value_or(size.tasks));
  };
  Counts chosen = size.nodes;
  std::erase_if(chosen, [&](auto i) { return slots_on(i) == 0; });
  const auto slots_in_first = [&] {
    std::uint64_t slots = 0;
    for (std::size_t k = 0; k < std::min<std::size_t>(chosen.size(), size.most_nodes); ++k) {
      slots += slots_on(chosen[k]);
    }
    return slots;
  };
  if (slots_in_first() < size.tasks) std::ranges::stable_sort(chosen, std::greater(), slots_on);
  if (chosen.size() < size.least_nodes || slots_in_first() < size.tasks) return std::nullopt;
  chosen.resize(std::min<std::size_t>(chosen.size(), size.most_nodes));

  StepLayout layout{.cpus_per_task = size.cpus_per_task};
  for (const dialect::NodeShare& share : allocation) layout.shares.push_back({share.node});
  // The job's own layout comes first, and so is kept by a step that is as large as the job.
  std::uint32_t left = size.tasks;
  for (const bool keeps_to_job : {true, false}) {
    for (std::uint32_t before = 0; left != 0 && left != std::exchange(before, left);) {
      for (const std::uint32_t i : chosen) {
        dialect::NodeShare& share = layout.shares[i];
        if (left == 0 || share.tasks == slots_on(i)) continue;
        if (keeps_to_job && share.tasks >= allocation[i].tasks) continue;
        share.cpus = std::min(++share.tasks * size.cpus_per_task, cpus[i]);
        --left;
      }
    }
  }
  return layout;
}

}  // namespace

Result<std::optional<StepLayout>> lay_out_step(const StepRequest& step, const model::JobSpec& job,
                                               std::span<const dialect::NodeShare> allocation,
                                               std::span<const std::uint32_t> free_cpus) {
  auto allowed = nodes_allowed(step, allocation);
  if (!allowed) return fail(allowed.error());
  StepSize size = size_of(step, job, allocation, std::move(*allowed));
  Counts all_cpus;
  for (const dialect::NodeShare& share : allocation) all_cpus.push_back(share.cpus);
  // A step may cut the job's CPUs into more tasks than the job did.
  if (!step.stated.first().cpus_per_task && !fit(step, size, allocation, all_cpus))
    size.cpus_per_task = 1;
  if (fit(step, size, allocation, all_cpus)) return fit(step, size, allocation, free_cpus);
  return fail(
      {.cause = fmt::format("More processors requested than permitted: {} of {} do not fit "
                            "on {} of a job with {} CPUs",
                            count_of(size.tasks, "task"), count_of(size.cpus_per_task, "CPU"),
                            count_of(size.most_nodes, "node"), dialect::fold_counts(all_cpus)),
       .remedy = "ask for a larger job, or add --overcommit"});
}

Result<std::vector<model::Program>> parse_multi_prog(std::string_view saved,
                                                     std::string_view file_name,
                                                     std::uint32_t tasks) {
  const std::string plain = as_plain_text(saved);
  std::vector<Strings> commands(tasks);
  std::size_t line_number = 0;
  for (const std::string_view line : split(plain, '\n')) {
    const std::string place = fmt::format("{}:{}", file_name, ++line_number);
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    const Strings words = shell_words(line).value_or(Strings{});
    Counts ranks = words.size() < 2 ? Counts{} : expand_numbers(words[0]);
    if (words.size() >= 2 && words[0] == "*") {
      ranks.resize(tasks);
      std::iota(ranks.begin(), ranks.end(), 0);
    }
    if (ranks.empty()) return fail({"this is not a list of tasks and a command", place});
    for (std::size_t offset = 0; offset < ranks.size(); ++offset) {
      const std::uint32_t rank = ranks[offset];
      if (rank >= tasks || !commands[rank].empty()) continue;
      for (const std::string& word : std::span(words).subspan(1)) {
        commands[rank].push_back(
            model::replace_fields(word, [&](char letter) -> std::optional<std::string> {
              if (letter != 't' && letter != 'o') return std::nullopt;
              return std::to_string(letter == 't' ? rank : offset);
            }));
      }
    }
  }
  std::vector<model::Program> programs;
  for (std::uint32_t rank = 0; rank < tasks; ++rank) {
    if (commands[rank].empty()) {
      return fail({fmt::format("there is no command for task {}", rank), std::string(file_name)});
    }
    if (programs.empty() || programs.back().arguments != commands[rank]) {
      programs.push_back({.arguments = commands[rank]});
    }
    ++programs.back().ranks;
  }
  return programs;
}

}  // namespace muster::schedule
