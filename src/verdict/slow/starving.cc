// Tasks that would run, if they had the memory, the file or the CPU that they wait for.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/host_list.h"
#include "verdict/slow/assessment.h"

namespace muster::verdict {
namespace {

constexpr const char* kAvoidTheNode = "tell an administrator, or run it again with --exclude";

bool is_contended(const BusyThread& thread) {
  return thread.running + thread.queued >= 0.5 &&
         thread.queued >= 0.3 * (thread.running + thread.queued);
}

/// The job's threads that compete with one, and the CPUs for which they do.
struct Crowd {
  ProbedTasks tasks;
  std::size_t threads = 0;
  double running = 0;
  double demand = 0;
  resource::CpuSet cpus;
};

Crowd crowd_on(const NodeProbe& node, const resource::CpuSet& cpus,
               const std::function<bool(const BusyThread&)>& is_there) {
  Crowd crowd{.cpus = cpus};
  for (const TaskProbe& task : node.tasks) {
    const std::size_t before = crowd.threads;
    for (const BusyThread& thread : task.busy_threads) {
      if (!is_there(thread)) continue;
      ++crowd.threads;
      crowd.running += thread.running;
      crowd.demand += thread.running + thread.queued;
    }
    if (crowd.threads != before) crowd.tasks.push_back({&node, &task});
  }
  return crowd;
}

/// Nothing if the job's own threads do not explain why this one was kept waiting.
std::optional<Crowd> own_crowd(const NodeProbe& node, const BusyThread& thread) {
  const Crowd confined = crowd_on(node, thread.allowed, [&](const BusyThread& other) {
    return std::ranges::includes(thread.allowed, other.allowed);
  });
  if (confined.demand >= static_cast<double>(thread.allowed.size()) + 0.4) return confined;
  // Where the kernel does not balance, threads stay on one CPU though they may use others.
  const Crowd piled = crowd_on(node, {thread.last_cpu}, [&](const BusyThread& other) {
    return other.last_cpu == thread.last_cpu && is_contended(other);
  });
  const bool fills_it = piled.threads > 1 && std::abs(piled.running - 1) < 0.1;
  return fills_it ? std::optional(piled) : std::nullopt;
}

Assessment describe_crowd(const Crowd& crowd) {
  const std::string cpus =
      fmt::format("CPU{} {}", crowd.cpus.size() == 1 ? "" : "s", fold_numbers(crowd.cpus));
  const NodeProbe& node = *crowd.tasks.front().node;
  const bool are_ranks = crowd.threads == crowd.tasks.size();
  const bool has_room = crowd.threads <= node.cores;
  Assessment found = blaming(
      Bottleneck::kSharedCore, crowd.tasks,
      fmt::format("{}{} share {}, and each runs only {} of the time",
                  are_ranks ? "" : count_of(crowd.threads, "busy thread") + " of ",
                  name_with_hosts(crowd.tasks), cpus,
                  percent(crowd.running / static_cast<double>(crowd.threads))),
      has_room    ? "look for taskset, OMP_PROC_BIND or a binding option that pins them together"
      : are_ranks ? "start fewer ranks, or ask for more CPUs"
                  : "start fewer threads, as with OMP_NUM_THREADS, or ask for more CPUs");
  found.verdict.stack.clear();
  return found;
}

/// On a fast disk, much of the time of a write goes on the kernel's own work.
double share_in_files(const ProbedTask& task) {
  return task->blocked < 0.03 ? task->blocked : std::min(task->blocked + task->system_cpus, 1.0);
}

std::string in_ghz(std::uint64_t khz) {
  return fmt::format("{:.1f} GHz", static_cast<double>(khz) / 1e6);
}

/// Empty if nothing is wrong with them.
std::string fault_of(const CpuSpeed& speed, std::uint64_t usual_khz) {
  // Less than this comes and goes, on any shared host.
  if (speed.stolen >= 0.5)
    return fmt::format("its hypervisor takes {} of the CPUs' time", percent(speed.stolen));
  // Switching turbo off takes away up to two fifths, and is no fault.
  if (speed.capped_khz != 0 && speed.capped_khz < speed.full_khz / 2)
    return fmt::format("its CPUs are capped at {}, of {}", in_ghz(speed.capped_khz),
                       in_ghz(speed.full_khz));
  if (speed.khz != 0 && speed.khz < usual_khz / 4 * 3)
    return fmt::format("its CPUs run at {}, and other nodes' at {}", in_ghz(speed.khz),
                       in_ghz(usual_khz));
  return speed.throttlings != 0 ? "its CPUs are being throttled for heat" : "";
}

}  // namespace

std::optional<Assessment> find_swapping(const ProbedTasks& tasks) {
  const ProbedTasks swapping = tasks_that(tasks, [](const ProbedTask& task) {
    return task->swapped_bytes >= kMiB && task->major_faults_a_second >= 20;
  });
  if (swapping.empty()) return std::nullopt;
  std::uint64_t bytes = 0;
  double faults = 0;
  for (const ProbedTask& task : swapping) {
    bytes += task->swapped_bytes;
    faults += task->major_faults_a_second;
  }
  return blaming(
      Bottleneck::kSwapping, swapping,
      fmt::format("it is swapping: {} of {} is in swap, with {:.0f} page faults a second",
                  format_bytes(bytes), name_with_hosts(swapping), faults),
      "ask for the memory that it needs with --mem, or spread it over more nodes");
}

std::optional<Assessment> find_blocked(const ProbedTasks& tasks) {
  return find_blocked_for(0.4, tasks);
}

std::optional<Assessment> find_blocked_for(double share, const ProbedTasks& tasks) {
  // A thread that does the I/O beside others that compute holds nothing up.
  const ProbedTasks blocked = tasks_that(tasks, [&](const ProbedTask& task) {
    return share_in_files(task) >= share && task->cpus - task->system_cpus <= 1.1 - share;
  });
  if (blocked.empty()) return std::nullopt;
  const ProbedTask worst = *std::ranges::max_element(blocked, {}, share_in_files);
  const bool is_answered = worst->bytes_a_second >= 1 || worst->major_faults_a_second >= 1;
  return blaming(
      Bottleneck::kFilesystem, blocked,
      fmt::format("{} wait{} for a file system {} of the time{}", name_with_hosts(blocked),
                  blocked.size() == 1 ? "s" : "", percent(share_in_files(worst)),
                  worst->blocked_file.empty() ? "" : ", on " + worst->blocked_file),
      is_answered ? "read and write less or in larger pieces, or use the node's own $TMPDIR"
                  : "the file system may have hung; tell an administrator");
}

std::optional<Assessment> find_contention(const ProbedTasks& tasks) {
  ProbedTasks crowded_out;
  double most_lost = 0;
  for (const ProbedTask& task : tasks) {
    const auto thread = std::ranges::find_if(task->busy_threads, is_contended);
    if (thread == task->busy_threads.end()) continue;
    if (const auto crowd = own_crowd(*task.node, *thread)) return describe_crowd(*crowd);
    crowded_out.push_back(task);
    most_lost = std::max(most_lost, thread->queued / (thread->running + thread->queued));
  }
  if (crowded_out.empty()) return std::nullopt;
  Assessment found = blaming(Bottleneck::kSlowNode, crowded_out,
                             fmt::format("processes outside the job take {} of the CPU time of {}",
                                         percent(most_lost), name_with_hosts(crowded_out)),
                             kAvoidTheNode);
  found.verdict.stack.clear();
  return found;
}

std::optional<Assessment> find_slow_cpus(const ProbedTasks& tasks) {
  const ProbedTasks busy =
      tasks_that(tasks, [](const ProbedTask& task) { return !task->busy_threads.empty(); });
  std::vector<std::uint64_t> clocks;
  for (const ProbedTask& task : busy) clocks.push_back(task.node->speed.khz);
  if (clocks.empty()) return std::nullopt;
  std::ranges::sort(clocks);
  const std::uint64_t usual = clocks[clocks.size() / 2];
  const ProbedTasks slowed = tasks_that(
      busy, [&](const ProbedTask& task) { return !fault_of(task.node->speed, usual).empty(); });
  if (slowed.empty()) return std::nullopt;
  const NodeProbe& first = *slowed.front().node;
  Assessment found = blaming(
      Bottleneck::kSlowNode, slowed,
      fmt::format("{} is slow: {}", first.node, fault_of(first.speed, usual)), kAvoidTheNode);
  found.verdict.stack.clear();
  if (!found.verdict.host)
    found.verdict.notes.push_back("the slow nodes are " + fold_hosts(found.verdict.hosts));
  return found;
}

}  // namespace muster::verdict
