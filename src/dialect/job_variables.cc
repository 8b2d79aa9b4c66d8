#include "dialect/job_variables.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/host_list.h"
#include "base/ids.h"

namespace muster::dialect {
namespace {

class VariableSetter {
 public:
  VariableSetter(Environment& environment, std::string_view prefix)
      : environment_(environment), prefix_(prefix) {}

  /// `names` has spaces between them.
  void operator()(std::string_view names, const auto& value) const {
    for (const std::string_view name : words(names)) {
      environment_[fmt::format("{}{}", prefix_, name)] = fmt::format("{}", value);
    }
  }
  template <class Value>
  void operator()(std::string_view names, const std::optional<Value>& value) const {
    if (value) (*this)(names, *value);
  }

 private:
  Environment& environment_;
  std::string_view prefix_;
};

std::uint64_t tasks_in(const model::Allocation& allocation) {
  std::uint64_t tasks = 0;
  for (const model::NodeAllocation& part : allocation) tasks += part.tasks;
  return tasks;
}

void set_gpu_options(const VariableSetter& set, const model::Component& asked) {
  const model::GpuRequest& gpus = asked.gpus;
  const auto typed = [&](std::optional<std::uint32_t> count) {
    return count ? std::optional(
                       fmt::format("{}{}{}", gpus.type, gpus.type.empty() ? "" : ":", *count))
                 : std::nullopt;
  };
  set("GPUS", typed(gpus.in_all));
  set("GPUS_PER_TASK", typed(gpus.per_task));
  set("GPUS_PER_SOCKET", typed(gpus.per_socket));
  set("NTASKS_PER_GPU", gpus.tasks_per_gpu);
  set("CPUS_PER_GPU", gpus.cpus_per_gpu);
  set("MEM_PER_GPU", gpus.memory_per_gpu_mib);
  if (asked.per_node.gpus > 0U) set("GPUS_PER_NODE", asked.per_node.gpus);
}

void start_slurm(Environment& environment, const model::JobSpec& job, const Started& started) {
  const VariableSetter set(environment, "SLURM_");
  const model::NodeAllocation& own = started.allocation.at(started.own_position);
  set("JOB_ID JOBID", number(started.id));
  set("JOB_NAME", job.name);
  set("JOB_PARTITION", job.queue);
  set("JOB_QOS", job.qos.empty() ? "normal" : job.qos);
  if (!job.account.empty()) set("JOB_ACCOUNT", job.account);
  if (!job.booking.empty()) set("JOB_RESERVATION", job.booking);
  if (!job.licences.empty()) set("JOB_LICENSES", resource::format_amounts(job.licences));
  for (std::uint32_t i = 0; i < job.components.size(); ++i) {
    Environment variables = component_variables(job.components[i], part_of(started.allocation, i));
    variables["JOB_ID"] = std::to_string(number(started.id));
    variables["JOB_PARTITION"] = job.components[i].queue.value_or(job.queue);
    for (const auto& [name, value] : variables) {
      if (i == 0) set(name, value);
      if (job.components.size() > 1) set(fmt::format("{}_HET_GROUP_{}", name, i), value);
    }
  }
  if (job.components.size() > 1) set("HET_SIZE", job.components.size());
  set("CPUS_ON_NODE", own.resources.cpus);
  set("PROCID LOCALID NODEID GTIDS PRIO_PROCESS", 0);
  environment["SLURMD_NODENAME"] = own.node;
  set("JOB_START_TIME", started.at.since_epoch / 1s);
  if (job.time_limit) set("JOB_END_TIME", (started.at + *job.time_limit).since_epoch / 1s);
  if (own.resources.gpus != 0) {
    set("GPUS_ON_NODE", own.resources.gpus);
    set("JOB_GPUS", started.own_gpus);
  }
  if (started.restarts != 0) set("RESTART_COUNT", started.restarts);
  if (started.name.index) set("ARRAY_JOB_ID", number(started.name.id));
  set("ARRAY_TASK_ID", started.name.index);
}

void start_pbs(Environment& environment, const model::JobSpec& job, const Started& started) {
  const VariableSetter set(environment, "PBS_");
  const std::string server(value_of(environment, "PBS_SERVER"));
  set("JOBID", pbs_job_id(started.name, server));
  set("JOBNAME",
      started.name.index ? fmt::format("{}-{}", job.name, *started.name.index) : job.name);
  set("QUEUE O_QUEUE", job.queue);
  set("NODEFILE", started.node_file);
  set("GPUFILE", started.gpu_file);
  set("NP", tasks_in(started.allocation));
  set("NUM_NODES", started.allocation.size());
  set("NUM_PPN", started.allocation.front().tasks);
  set("NODENUM", started.own_position);
  set("VNODENUM", 0);
  set("TASKNUM", 1);
  if (job.time_limit) set("WALLTIME", *job.time_limit / 1s);
  set("ARRAYID ARRAY_INDEX", started.name.index);
  if (started.name.index) set("ARRAY_ID", fmt::format("{}[].{}", number(started.name.id), server));
  const auto threads = job.first().threads_per_chunk;
  environment["NCPUS"] =
      std::to_string(threads.value_or(started.allocation.front().resources.cpus));
  if (threads) environment["OMP_NUM_THREADS"] = std::to_string(*threads);
}

}  // namespace

void add_submission_variables(Environment& environment, const model::JobSpec& job,
                              const Origin& origin, const Environment& caller) {
  std::erase_if(environment, [&](const auto& variable) {
    const std::string& name = variable.first;
    // What the user has set for srun's sake, outside any job, is theirs to keep.
    return caller.contains("MUSTER_JOB_ID") && name != "SLURM_CONF" &&
           (name.starts_with("SLURM") || name.starts_with("PBS_"));
  });
  if (job.dialect == model::Dialect::kPbs) {
    const VariableSetter set(environment, "PBS_");
    for (const char* name : {"HOME", "PATH", "SHELL", "LANG", "MAIL", "TZ"}) {
      if (caller.contains(name)) set(fmt::format("O_{}", name), value_of(caller, name));
    }
    set("O_LOGNAME", origin.user);
    set("O_HOST", job.submit_host);
    set("O_WORKDIR", origin.directory);
    set("SERVER O_SERVER", origin.server);
    environment.try_emplace("PBS_ENVIRONMENT", "PBS_BATCH");
    return;
  }
  const VariableSetter set(environment, "SLURM_");
  set("SUBMIT_DIR", origin.directory);
  set("SUBMIT_HOST", job.submit_host);
  set("CLUSTER_NAME", origin.server);
  set("JOB_USER", origin.user);
  set("JOB_UID", origin.uid);
  set("JOB_GID", origin.gid);
  if (job.array.empty()) return;
  std::uint32_t step = job.array.size() > 1 ? job.array[1] - job.array[0] : 1;
  const auto is_uneven = [&](auto index, auto next) { return next - index != step; };
  if (std::ranges::adjacent_find(job.array, is_uneven) != job.array.end()) step = 1;
  set("ARRAY_TASK_MIN", job.array.front());
  set("ARRAY_TASK_MAX", job.array.back());
  set("ARRAY_TASK_STEP", step);
  set("ARRAY_TASK_COUNT", job.array.size());
}

void add_start_variables(Environment& environment, const model::JobSpec& job,
                         const Started& started) {
  if (job.dialect == model::Dialect::kSlurm) start_slurm(environment, job, started);
  if (job.dialect == model::Dialect::kPbs) start_pbs(environment, job, started);
}

Environment component_variables(const model::Component& asked, const model::Allocation& nodes) {
  Environment variables = asked.step_defaults;
  const VariableSetter set(variables, "");
  const bool counts_tasks = asked.tasks || asked.tasks_per_node;
  Strings names;
  std::vector<std::uint32_t> cpus;
  std::vector<std::uint32_t> tasks;
  std::uint64_t gpus = 0;
  for (const model::NodeAllocation& part : nodes) {
    names.push_back(part.node);
    cpus.push_back(static_cast<std::uint32_t>(part.resources.cpus));
    tasks.push_back(counts_tasks ? part.tasks
                                 : std::max(cpus.back() / asked.cpus_per_task.value_or(1), 1U));
    gpus += part.resources.gpus;
  }
  set("JOB_NODELIST NODELIST", fold_in_order(names));
  set("JOB_NUM_NODES NNODES", names.size());
  set("JOB_CPUS_PER_NODE", fold_counts(cpus));
  set("TASKS_PER_NODE", fold_counts(tasks));
  if (counts_tasks) set("NTASKS NPROCS", tasks_in(nodes));
  set("NTASKS_PER_NODE", asked.tasks_per_node);
  set("CPUS_PER_TASK", asked.cpus_per_task);
  set("MEM_PER_NODE", asked.per_node.memory_mib);
  set("MEM_PER_CPU", asked.memory_per_cpu_mib);
  if (asked.cpus.threads_per_core != 0) set("THREADS_PER_CORE", asked.cpus.threads_per_core);
  if (asked.cpus.tasks_per_core != 0) set("NTASKS_PER_CORE", asked.cpus.tasks_per_core);
  if (asked.cpus.tasks_per_socket != 0) set("NTASKS_PER_SOCKET", asked.cpus.tasks_per_socket);
  if (asked.cpus.overcommits) set("OVERCOMMIT", 1);
  if (asked.per_node.gpus > 0U || asked.gpus.per_task > 0U) set("GPUS", gpus);
  set_gpu_options(set, asked);
  return variables;
}

std::string node_file_text(const model::JobSpec& job, const model::Allocation& allocation) {
  std::string text;
  for (std::uint32_t component = 0; component < job.components.size(); ++component) {
    for (const model::NodeAllocation& part : part_of(allocation, component)) {
      for (std::uint32_t i = 0; i < part.tasks; ++i) text += part.node + "\n";
    }
  }
  return text;
}

std::string gpu_file_text(const model::Allocation& allocation) {
  std::string text;
  for (const model::NodeAllocation& part : allocation) {
    for (std::uint32_t i = 0; i < part.resources.gpus; ++i)
      text += fmt::format("{}-gpu{}\n", part.node, i);
  }
  return text;
}

std::string fold_counts(std::span<const std::uint32_t> counts) {
  Strings items;
  for (auto run = counts.begin(); run != counts.end();) {
    const auto end = std::find_if(run, counts.end(), [&](auto count) { return count != *run; });
    items.push_back(end - run == 1 ? std::to_string(*run)
                                   : fmt::format("{}(x{})", *run, end - run));
    run = end;
  }
  return join(items, ",");
}

std::string fold_in_order(const Strings& names) {
  std::string folded = fold_hosts(names);
  return expand_hosts(folded).value_or(Strings{}) == names ? folded : join(names, ",");
}

std::string pbs_job_id(const model::JobName& name, std::string_view server) {
  return name.index ? fmt::format("{}[{}].{}", number(name.id), *name.index, server)
                    : fmt::format("{}.{}", number(name.id), server);
}

}  // namespace muster::dialect
