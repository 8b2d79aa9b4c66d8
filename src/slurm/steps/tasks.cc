#include "slurm/steps/tasks.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <utility>
#include <vector>

#include "os/container_signals.h"
#include "os/process_table.h"
#include "os/self.h"
#include "slurm/commands.h"

namespace muster::slurm {
namespace {

decltype(Task::used) measure(pid_t pid) {
  const std::string sizes = os::proc_file(pid, "status");
  const std::string io = os::proc_file(pid, "io");
  const os::ProcessStatus status = os::status_of(pid).value_or(os::ProcessStatus{});
  const Duration cpu_time = os::duration_of_ticks(status.cpu_ticks + status.reaped_cpu_ticks);
  return {os::count_in(sizes, "VmSize:") * kKiB,
          os::count_in(sizes, "VmHWM:") * kKiB,
          status.major_faults,
          static_cast<std::uint64_t>(cpu_time.count()),
          os::count_in(io, "rchar:"),
          os::count_in(io, "wchar:")};
}

/// The shepherd that started a process, perhaps by way of Apptainer. 0 if another did.
pid_t shepherd_of(pid_t pid) {
  pid_t parent = os::status_of(pid).value_or(os::ProcessStatus{}).parent;
  while (const auto status = os::status_of(parent)) {
    if (status->name == "muster-shepherd") return parent;
    if (!os::is_of_container_runtime(parent, status->name)) break;
    parent = status->parent;
  }
  return 0;
}

/// Calls `visit` with the node and the words of each process's line.
Result<void> ask_nodes(client::Client& cluster, const model::Job& job, const Strings& arguments,
                       const auto& visit) {
  Strings command{os::installed_file("shims/muster-tasks")};
  command.insert(command.end(), arguments.begin(), arguments.end());
  for (const model::NodeAllocation& part : job.attempt().allocation) {
    if (part.is_released) continue;
    const auto ended = cluster.call(protocol::RunCommand{os::random_hex(32),
                                                         {job.id},
                                                         job.attempt().number,
                                                         part.node,
                                                         command,
                                                         "",
                                                         /*is_bare=*/true});
    if (!ended) return fail(ended.error());
    if (ended->status.signal != 0) return not_found("the job has ended");
    if (!ended->status.ok())
      return fail({.cause = std::string(trim(ended->errors)), .place = part.node});
    for (const std::string_view line : split(ended->output, '\n')) {
      const auto parts = words(line);
      if (parts.size() == 3 + Task{}.used.size()) visit(part.node, parts);
    }
  }
  return {};
}

}  // namespace

int job_tasks(const Strings& arguments) {
  const auto signal = arguments.size() == 2 ? parse_integer<int>(arguments[1]) : std::nullopt;
  if (!os::own_environment().contains("MUSTER_JOB_TOKEN") || (!arguments.empty() && !signal)) {
    fmt::print(stderr, "muster-tasks is only for sstat and scancel to run\n");
    return 2;
  }
  // Our parent is the job's keeper, which adopts the job's orphans.
  std::vector<pid_t> processes = os::ProcessTable().descendants_of(getppid());
  if (signal) processes = os::sparing_runtimes(std::move(processes), *signal);
  for (const pid_t pid : processes) {
    const std::string variables = os::proc_file(pid, "environ");
    const std::string_view rank = os::variable_in(variables, "SLURM_PROCID");
    const std::string_view step = os::variable_in(variables, "SLURM_STEP_ID");
    if (pid == getpid() || (signal && step != arguments[0])) continue;
    fmt::print("{} {} {} {}\n", step.empty() ? "batch" : step, rank.empty() ? "0" : rank, pid,
               fmt::join(measure(pid), " "));
    // A shepherd that first gets SIGQUIT reports a cancellation, and not a strange kill.
    if (const pid_t shepherd = signal == SIGKILL ? shepherd_of(pid) : 0) kill(shepherd, SIGQUIT);
    if (signal) kill(pid, *signal);
  }
  return 0;
}

Result<std::vector<Task>> measure_tasks(client::Client& cluster, const model::Job& job) {
  std::map<std::pair<std::string, std::uint32_t>, Task> found;
  const auto add = [&](const std::string& node, const std::vector<std::string_view>& parts) {
    const Task named{std::string(parts[0]), parse_integer<std::uint32_t>(parts[1]).value_or(0),
                     node};
    if (named.step == "batch" && node != job.attempt().allocation.front().node) return;
    Task& task = found.try_emplace({named.step, named.rank}, named).first->second;
    task.pids.emplace_back(parts[2]);
    for (std::size_t i = 0; i < task.used.size(); ++i)
      task.used.at(i) += parse_integer<std::uint64_t>(parts[3 + i]).value_or(0);
  };
  return ask_nodes(cluster, job, {}, add).map([&] {
    std::vector<Task> tasks;
    tasks.reserve(found.size());
    for (auto& [key, task] : found) tasks.push_back(std::move(task));
    return tasks;
  });
}

Result<std::size_t> signal_step(client::Client& cluster, const model::Job& job,
                                const std::string& step, int signal) {
  std::size_t count = 0;
  const auto asked = ask_nodes(cluster, job, {step, std::to_string(signal)},
                               [&](const auto&, const auto&) { ++count; });
  // The end of its last step can end the job, and with it the sender of the signal.
  if (!asked && asked.error().kind == Error::Kind::kNotFound) return count + 1;
  return asked.map([&] { return count; });
}

}  // namespace muster::slurm
