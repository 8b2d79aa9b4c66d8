// Ranks that wait for one another, as their stacks show.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/host_list.h"
#include "verdict/frames.h"
#include "verdict/slow/assessment.h"

namespace muster::verdict {
namespace {

constexpr std::uint32_t kFewestLooks = 12;

/// Timers, heartbeats and a loop that polls for a file stay under these.
bool is_quiet(const ProbedTask& task) {
  return task->cpus < 0.04 && task->busy_threads.empty() && task->bytes_a_second < 50e3 &&
         task->major_faults_a_second < 1 && !task->stacks.left_call && !task->is_new;
}

/// A thread that waits in MPI or CUDA spins, so its CPU time says nothing.
bool is_still(const ProbedTask& task) {
  return is_quiet(task) || (task->stacks.stayed_in_call && task->bytes_a_second < 50e3);
}

bool is_in_call(const ProbedTask& task) { return wait_entry(task->stacks.stack).has_value(); }

bool awaits_gpu(const ProbedTask& task) {
  const auto entry = wait_entry(task->stacks.stack);
  return entry && std::ranges::any_of(std::span(task->stacks.stack).first(*entry + 1),
                                      &Frame::may_await_nccl);
}

std::string_view kind_of_calls(const ProbedTasks& launch) {
  const auto is_in_mpi = [](const ProbedTask& task) {
    return mpi_entry(task->stacks.stack).has_value();
  };
  return std::ranges::any_of(launch, is_in_mpi) ? "MPI" : "collectives";
}

std::string doing(const ProbedTask& task) {
  if (task->is_stopped) return "stopped, by a signal or a debugger";
  const Frame* own = program_frame(task->stacks.stack);
  if (task->cpus < 0.5 || is_in_call(task)) return place_of(task->stacks.stack);
  return own == nullptr ? "computing" : "computing in " + own->text();
}

std::string_view is_or_are(const ProbedTasks& tasks) { return tasks.size() == 1 ? "is" : "are"; }

Strings places_of(std::vector<TaskGroup> groups) {
  constexpr std::size_t kMostShown = 4;
  std::ranges::stable_sort(groups, std::greater(),
                           [](const TaskGroup& group) { return group.tasks.size(); });
  Strings places;
  for (const TaskGroup& group : std::span(groups).first(std::min(groups.size(), kMostShown))) {
    places.push_back(fmt::format("{} {} {}", name_tasks(group.tasks), is_or_are(group.tasks),
                                 doing(group.tasks.front())));
  }
  if (groups.size() > kMostShown) places.emplace_back("the rest are elsewhere");
  return places;
}

void add_places(Verdict& verdict, const ProbedTasks& tasks) {
  for (std::string& place : places_of(group_by_stack(tasks)))
    verdict.evidence.push_back({std::move(place)});
}

ProbedTasks all_but(const ProbedTasks& tasks, const ProbedTasks& some) {
  std::set<const TaskProbe*> left_out;
  for (const ProbedTask& task : some) left_out.insert(task.probe);
  return tasks_that(tasks, [&](const ProbedTask& task) { return !left_out.contains(task.probe); });
}

/// "rank 3 on n2, which is computing in solve at solver.c:42".
std::string name_and_place(const ProbedTasks& tasks) {
  if (group_by_stack(tasks).size() != 1) return name_with_hosts(tasks);
  return fmt::format("{}, which {} {}", name_with_hosts(tasks), is_or_are(tasks),
                     doing(tasks.front()));
}

Assessment describe_deadlock(const ProbedTasks& launch) {
  const std::vector<TaskGroup> groups = group_by_stack(launch);
  ProbedTasks awaited = tasks_that(launch, std::not_fn(is_in_call));
  if (awaited.empty() && groups.front().is_odd_one_out) awaited = groups.front().tasks;
  if (awaited.empty()) {
    return blaming(Bottleneck::kStuck, launch,
                   fmt::format("no rank returns from {}: {}", kind_of_calls(launch),
                               join(places_of(groups), "; ")),
                   "look for a receive with no send, or a collective that some ranks skip");
  }
  Assessment found =
      blaming(Bottleneck::kStuck, awaited, "the other ranks wait for " + name_and_place(awaited),
              "find out what holds that up; the stack shows where it stopped");
  add_places(found.verdict, all_but(launch, awaited));
  return found;
}

/// A measure of waiting that a few odd ranks cannot move. `sorted` starts with the least waiting.
double usual_wait(const ProbedTasks& sorted) { return sorted[sorted.size() / 2].share_waiting(); }

/// Those that wait so much less than is usual that chance, in so many ranks, does not explain it.
ProbedTasks laggards_among(const ProbedTasks& sorted) {
  const auto count = static_cast<double>(sorted.size());
  const double deviations = 2.5 + std::sqrt(2 * std::log(count));
  const double usual = usual_wait(sorted);
  return tasks_that(sorted, [&](const ProbedTask& task) {
    const double mean = (usual + task.share_waiting()) / 2;
    const double variance =
        mean * (1 - mean) / std::max(task->stacks.looks, kFewestLooks) * (1 + 1 / (count - 1));
    return usual - task.share_waiting() >= std::max(0.2, deviations * std::sqrt(variance));
  });
}

ProbedTasks well_seen(const ProbedTasks& tasks) {
  return tasks_that(tasks, [](const ProbedTask& task) {
    return task->stacks.looks >= kFewestLooks || task->is_stopped;
  });
}

bool fill_their_nodes(const ProbedTasks& some, const ProbedTasks& others) {
  const Strings theirs = hosts_of(some);
  const std::set<std::string> hosts(theirs.begin(), theirs.end());
  return some.size() >= 2 * hosts.size() && std::ranges::none_of(others, [&](const auto& task) {
           return hosts.contains(task.node->node);
         });
}

}  // namespace

bool stands_still(std::span<const NodeProbe> nodes) {
  const auto is_resting = [](const model::GpuUsage& gpu) { return gpu.percent == 0U; };
  const ProbedTasks tasks = tasks_of(nodes);
  // NCCL keeps a GPU fully busy while it waits. That is no work if some rank has not joined in.
  const bool lacks_a_rank = std::ranges::any_of(
      tasks, [](const ProbedTask& task) { return task->name.rank && !is_in_call(task); });
  const auto shows_no_work = [&](const NodeProbe& node) {
    const auto in_nccl =
        lacks_a_rank ? std::ssize(tasks_that(tasks_of({&node, 1}), awaits_gpu)) : 0;
    return node.has_answered &&
           std::ranges::count_if(node.gpus, is_resting) + in_nccl >= node.gpu_count;
  };
  // A shell that waits for its user has not hung.
  const bool awaits_typing =
      launches_among(tasks).empty() &&
      std::ranges::any_of(tasks, [](const ProbedTask& task) { return task->has_terminal; });
  return !tasks.empty() && !awaits_typing && std::ranges::all_of(nodes, shows_no_work) &&
         std::ranges::all_of(tasks, is_still);
}

Assessment describe_standstill(const ProbedTasks& tasks) {
  const std::vector<ProbedTasks> launches = launches_among(tasks);
  for (const ProbedTasks& launch : launches) {
    if (std::ranges::any_of(launch, is_in_call)) return describe_deadlock(launch);
  }
  const ProbedTasks& shown = launches.empty() ? tasks : launches.front();
  const std::vector<TaskGroup> groups = group_by_stack(shown);
  const ProbedTasks& named = groups.front().is_odd_one_out ? groups.front().tasks : shown;
  return blaming(Bottleneck::kStuck, named,
                 "nothing in it is working: " + join(places_of(groups), "; "),
                 "find out what it waits for; more time helps only if that will come");
}

std::optional<Assessment> find_slow_rank(const ProbedTasks& tasks) {
  for (ProbedTasks& launch : launches_among(well_seen(tasks))) {
    if (launch.size() < 2) continue;
    std::ranges::stable_sort(launch, {}, &ProbedTask::share_waiting);
    const ProbedTasks slow = laggards_among(launch);
    if (slow.empty()) continue;
    const double gap = usual_wait(launch) - slow.front().share_waiting();
    if (auto blocked = find_blocked_for(gap / 2, slow)) return blocked;
    const ProbedTasks others = all_but(launch, slow);
    const std::string waiting = fmt::format("the other ranks spend {} of their time waiting for",
                                            percent(usual_wait(launch)));
    Assessment found =
        fill_their_nodes(slow, others)
            ? blaming(Bottleneck::kSlowNode, slow,
                      fmt::format("{} those on {}", waiting, fold_hosts(hosts_of(slow))),
                      "unless those ranks have more work, tell an administrator, and run it again "
                      "with --exclude")
            : blaming(Bottleneck::kSlowRank, slow, waiting + " " + name_and_place(slow),
                      "if that is so each time you ask, share the work more evenly");
    add_places(found.verdict, tasks_that(others, is_in_call));
    return found;
  }
  return std::nullopt;
}

std::optional<Assessment> find_communication(const ProbedTasks& tasks) {
  for (ProbedTasks& launch : launches_among(well_seen(tasks))) {
    std::ranges::stable_sort(launch, {}, &ProbedTask::share_waiting);
    if (launch.size() < 2 || launch[(launch.size() - 1) / 2].share_waiting() < 0.8) continue;
    if (std::ranges::any_of(launch, awaits_gpu)) {
      // A rank that keeps its GPU busy spends its time in the same calls as one that waits for
      // NCCL.
      if (!std::ranges::all_of(launch, is_still)) continue;
      Assessment found = blaming(Bottleneck::kUnknown, {},
                                 "no rank has returned from CUDA: its kernels are long, or NCCL "
                                 "is deadlocked",
                                 "if that is so each time you ask, see that all ranks make the "
                                 "same collectives, and set NCCL_DEBUG=INFO");
      add_places(found.verdict, launch);
      return found;
    }
    const std::string_view calls = kind_of_calls(launch);
    Assessment found =
        blaming(Bottleneck::kCommunication, {},
                fmt::format("its ranks all spend most of their time in {}, typically {}", calls,
                            percent(usual_wait(launch))),
                fmt::format("fewer ranks may be as fast; also see that {} uses the fast network",
                            calls == "MPI" ? "the MPI library" : "the process group"));
    add_places(found.verdict, launch);
    return found;
  }
  return std::nullopt;
}

}  // namespace muster::verdict
