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

std::vector<std::uint32_t> column(std::span<const NodeShare> shares,
                                  std::uint32_t NodeShare::*member) {
  std::vector<std::uint32_t> counts;
  for (const NodeShare& share : shares) counts.push_back(share.*member);
  return counts;
}

std::uint64_t sum(const std::vector<std::uint32_t>& counts) {
  return std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
}

void start_slurm(Environment& environment, const model::JobSpec& job, const Started& started) {
  const VariableSetter set(environment, "SLURM_");
  const NodeShare& own = started.shares.at(started.own_share);
  Strings nodes;
  for (const NodeShare& share : started.shares) nodes.push_back(share.node);
  const auto tasks = column(started.shares, &NodeShare::tasks);
  const auto cpus = column(started.shares, &NodeShare::cpus);
  set("JOB_ID JOBID", number(started.id));
  set("JOB_NAME", job.name);
  set("JOB_PARTITION", job.queue);
  set("JOB_QOS", job.qos.empty() ? "normal" : job.qos);
  if (!job.account.empty()) set("JOB_ACCOUNT", job.account);
  set("JOB_NODELIST NODELIST", fold_in_order(nodes));
  set("JOB_NUM_NODES NNODES", nodes.size());
  set("JOB_CPUS_PER_NODE", fold_counts(cpus));
  const bool counts_tasks = job.first().tasks || job.first().tasks_per_node;
  auto slots = cpus;
  for (std::uint32_t& count : slots) count /= job.first().cpus_per_task.value_or(1);
  set("TASKS_PER_NODE", fold_counts(counts_tasks ? tasks : slots));
  set("CPUS_ON_NODE", own.cpus);
  set("PROCID LOCALID NODEID GTIDS PRIO_PROCESS", 0);
  environment["SLURMD_NODENAME"] = own.node;
  set("JOB_START_TIME", started.at.since_epoch / 1s);
  if (job.time_limit) set("JOB_END_TIME", (started.at + *job.time_limit).since_epoch / 1s);
  if (counts_tasks) set("NTASKS NPROCS", sum(tasks));
  set("NTASKS_PER_NODE", job.first().tasks_per_node);
  set("CPUS_PER_TASK", job.first().cpus_per_task);
  set("MEM_PER_NODE", job.first().per_node.memory_mib);
  set("MEM_PER_CPU", job.first().memory_per_cpu_mib);
  if (job.first().per_node.gpus > 0U) {
    set("GPUS_PER_NODE GPUS_ON_NODE", job.first().per_node.gpus);
    set("GPUS", *job.first().per_node.gpus * nodes.size());
    set("JOB_GPUS", std::string(value_of(environment, "CUDA_VISIBLE_DEVICES")));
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
  set("NP", sum(column(started.shares, &NodeShare::tasks)));
  set("NUM_NODES", started.shares.size());
  set("NUM_PPN", started.shares.front().tasks);
  set("NODENUM", started.own_share);
  set("VNODENUM", 0);
  set("TASKNUM", 1);
  if (job.time_limit) set("WALLTIME", *job.time_limit / 1s);
  set("ARRAYID ARRAY_INDEX", started.name.index);
  if (started.name.index) set("ARRAY_ID", fmt::format("{}[].{}", number(started.name.id), server));
  environment["NCPUS"] = std::to_string(started.shares.front().cpus);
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

std::string node_file_text(std::span<const NodeShare> shares) {
  std::string text;
  for (const NodeShare& share : shares) {
    for (std::uint32_t i = 0; i < share.tasks; ++i) text += share.node + "\n";
  }
  return text;
}

std::string gpu_file_text(std::span<const NodeShare> shares, std::uint32_t gpus_per_node) {
  std::string text;
  for (const NodeShare& share : shares) {
    for (std::uint32_t i = 0; i < gpus_per_node; ++i)
      text += fmt::format("{}-gpu{}\n", share.node, i);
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
