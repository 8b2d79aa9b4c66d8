#include "agent/keeper/variables.h"

#include <fmt/core.h>

#include "base/host_list.h"
#include "os/files.h"
#include "os/process_table.h"
#include "os/self.h"

namespace muster::agent {

std::vector<pid_t> marked_processes(const Assignment& assignment) {
  std::vector<pid_t> found = assignment.cgroup.processes();
  if (!found.empty() || !assignment.cgroup.memory.empty()) return found;
  return os::processes_with(fmt::format("{}={}", kTokenVariable, assignment.token));
}

Environment variables_of(const Assignment& assignment) {
  const protocol::StartAttempt& start = assignment.start;
  const model::JobSpec& asked = start.spec;
  // With no count, `muster run` starts as many ranks as it is asked to, as on any one machine.
  const bool states_size = asked.components.size() > 1 || start.allocation.size() > 1 ||
                           asked.first().nodes || asked.first().tasks ||
                           asked.first().tasks_per_node || asked.first().cpus_per_task;
  Strings nodes;
  Strings tasks;
  Strings cpus;
  std::uint64_t all_tasks = 0;
  for (const model::NodeAllocation& part : start.allocation) {
    nodes.push_back(part.node);
    tasks.push_back(states_size ? fmt::format("{}:{}", part.node, part.tasks) : part.node);
    cpus.push_back(states_size ? fmt::format("{}:{}", part.node, part.resources.cpus) : part.node);
    all_tasks += part.tasks;
  }
  Environment variables{
      {"MUSTER_JOB_ID", std::to_string(number(start.id.job))},
      {"MUSTER_JOB_NAME", asked.name},
      {"MUSTER_JOB_QUEUE", asked.queue},
      {"MUSTER_JOB_UID", std::to_string(number(start.user))},
      {"MUSTER_JOB_ATTEMPT", std::to_string(number(start.id.attempt))},
      {"MUSTER_JOB_RESTARTS", std::to_string(start.restarts)},
      {"MUSTER_JOB_NODE", assignment.own().node},
      {"MUSTER_JOB_NODES", fold_hosts(nodes)},
      {"MUSTER_JOB_NODE_COUNT", std::to_string(nodes.size())},
      {"MUSTER_JOB_TASKS", std::to_string(all_tasks)},
      {"MUSTER_JOB_CPUS_PER_TASK", std::to_string(asked.first().cpus_per_task.value_or(1))},
      {"MUSTER_JOB_TASKS_BY_NODE", join(tasks, ",")},
      {"MUSTER_JOB_CPUS_BY_NODE", join(cpus, ",")},
      {kTokenVariable, assignment.token},
  };
  if (asked.time_limit) {
    variables["MUSTER_JOB_END_TIME"] =
        std::to_string((os::now() + *asked.time_limit).since_epoch / 1s);
  }
  if (start.name.index) {
    variables["MUSTER_ARRAY_ID"] = std::to_string(number(start.name.id));
    variables["MUSTER_ARRAY_INDEX"] = std::to_string(*start.name.index);
  }
  if (!assignment.config_file.empty()) variables["MUSTER_CONFIG"] = assignment.config_file;
  if (!start.gpu_types.empty()) {
    show_gpus(variables, assignment.hardware.gpus, assignment.gpu_vendor);
    Strings ids;
    for (const resource::Gpu& gpu : assignment.hardware.gpus) ids.push_back(gpu.id_on_node());
    variables[kGpusVariable] = join(ids, ",");
  }
  return variables;
}

Environment hook_variables_of(Assignment assignment) {
  for (resource::Gpu& gpu : assignment.hardware.gpus) gpu.id = gpu.id_on_node();
  Environment variables = variables_of(assignment);
  variables.erase(kTokenVariable);
  return variables;
}

namespace {

/// Sets the variables that let an MPI library's own mpiexec reach the job's nodes without ssh.
void set_launcher_variables(Environment& environment, model::Dialect dialect,
                            const std::string& node_file) {
  const std::string rsh = os::installed_file("shims/muster-rsh");
  // Open MPI puts its own folder first on the PATH, and a real srun may be in there.
  environment.insert({{"OMPI_MCA_plm", "rsh"},
                      {"OMPI_MCA_plm_rsh_agent", rsh},
                      {"PRTE_MCA_plm", "ssh"},
                      {"PRTE_MCA_plm_ssh_agent", rsh}});
  if (dialect == model::Dialect::kSlurm) return;  // Hydra finds our srun, and all find the nodes.
  environment.insert({{"HYDRA_LAUNCHER", "ssh"},
                      {"HYDRA_LAUNCHER_EXEC", rsh},
                      {"I_MPI_HYDRA_BOOTSTRAP", "ssh"},
                      {"I_MPI_HYDRA_BOOTSTRAP_EXEC", rsh}});
  for (const char* name : {"HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE",
                           "OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile"}) {
    environment[name] = node_file;
  }
}

}  // namespace

Environment job_environment(const Assignment& assignment, Environment submitted) {
  std::erase_if(submitted, [](const auto& entry) {
    return entry.first.starts_with("MUSTER_JOB_") || entry.first.starts_with("MUSTER_ARRAY_");
  });
  // A job that was submitted from inside another would have that one's list of nodes.
  std::erase_if(submitted, [](const auto& entry) {
    return entry.second.ends_with(nodes_beside(".run")) || entry.second.ends_with("/muster-rsh");
  });
  const protocol::StartAttempt& start = assignment.start;
  if (!start.gpu_types.empty()) resource::show_gpus(submitted, {}, assignment.gpu_vendor);
  override_with(submitted, variables_of(assignment));
  const std::string gpus(value_of(submitted, kGpusVariable));
  const std::string node_file = nodes_beside(assignment.own_path);
  dialect::add_start_variables(
      submitted, start.spec,
      {start.id.job, start.name, start.allocation, start.position, start.restarts, os::now(),
       node_file, gpus_beside(assignment.own_path), gpus});
  if (start.allocation.size() > 1) set_launcher_variables(submitted, start.spec.dialect, node_file);
  if (submitted.contains("HOSTNAME")) submitted["HOSTNAME"] = os::host_name();
  submitted["PWD"] = assignment.start.spec.workdir;
  // mpirun is ours, so that it starts on the job's nodes; and muster is found on any node.
  submitted["PATH"] = fmt::format("{}:{}:{}", os::installed_file("shims"),
                                  search_path_of(submitted), os::installed_file("."));
  return submitted;
}

}  // namespace muster::agent
