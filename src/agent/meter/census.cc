#include "agent/meter/census.h"

#include <algorithm>

#include "os/main_process.h"

namespace muster::agent {

model::TaskName task_named_in(std::string_view environment) {
  const auto number_of = [&](std::string_view name) {
    return parse_integer<std::uint32_t>(os::variable_in(environment, name));
  };
  const auto step = number_of("SLURM_STEP_ID");
  // The innermost launcher comes first. A batch script has a SLURM_PROCID, and no step.
  // LOCAL_RANK marks the workers of torchrun and of its like, such as DeepSpeed. The hang watch
  // asks for more proof (shepherd/stacks/workers.cc), since a mistake there could end a sound job.
  for (const auto rank :
       {number_of("LOCAL_RANK") ? number_of("RANK") : std::nullopt, number_of("PMI_RANK"),
        number_of("OMPI_COMM_WORLD_RANK"), step ? number_of("SLURM_PROCID") : std::nullopt}) {
    if (rank) return {step, std::string(os::variable_in(environment, "PMIX_NAMESPACE")), rank};
  }
  return {};
}

TaskProcesses sort_into_tasks(std::vector<JobProcess> processes) {
  std::ranges::sort(processes, {}, [](const JobProcess& process) {
    return std::pair(process.status.start_ticks, process.pid);
  });
  // Only an older process is taken for a parent, so a reused id cannot make a cycle.
  std::map<pid_t, std::size_t> positions;
  std::vector<std::optional<std::size_t>> parents;
  for (JobProcess& process : processes) {
    const auto parent = positions.find(process.status.parent);
    parents.push_back(parent == positions.end() ? std::nullopt : std::optional(parent->second));
    if (!process.task.rank && parents.back()) process.task = processes[*parents.back()].task;
    positions[process.pid] = parents.size() - 1;
  }
  std::vector<bool> is_launcher(processes.size());
  for (std::size_t i = processes.size(); i-- > 0;) {
    if (parents[i] && (is_launcher[i] || processes[i].task != processes[*parents[i]].task))
      is_launcher[*parents[i]] = true;
  }
  TaskProcesses tasks;
  for (std::size_t i = 0; i < processes.size(); ++i)
    tasks[is_launcher[i] ? model::TaskName{} : processes[i].task].push_back(processes[i]);
  return tasks;
}

std::string program_of(const std::vector<JobProcess>& processes) {
  std::vector<pid_t> pids(processes.size());
  std::ranges::transform(processes, pids.begin(), &JobProcess::pid);
  return std::ranges::find(processes, os::main_process_of(pids), &JobProcess::pid)->status.name;
}

TaskProcesses Census::take() {
  std::vector<pid_t> pids = order_.cgroup.processes();
  if (pids.empty()) pids = os::ProcessTable().descendants_of(order_.keeper);
  // Parents mostly come first, so a child that is reaped meanwhile is not counted twice.
  std::ranges::sort(pids);
  std::map<pid_t, JobProcess> present;
  std::vector<JobProcess> processes;
  for (const pid_t pid : pids) {
    const auto status = os::status_of(pid);
    if (!status) continue;
    const auto known = known_.find(pid);
    const bool is_same = known != known_.end() && known->second.status.name == status->name &&
                         known->second.status.start_ticks == status->start_ticks;
    processes.push_back(
        {pid, *status,
         is_same ? known->second.task : task_named_in(os::proc_file(pid, "environ"))});
    present[pid] = processes.back();
  }
  known_ = std::move(present);
  return sort_into_tasks(std::move(processes));
}

}  // namespace muster::agent
