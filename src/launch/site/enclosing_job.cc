#include "launch/site/enclosing_job.h"

#include "os/shims.h"

namespace muster::launch {

std::unique_ptr<EnclosingJob> find_enclosing_job(const Environment& environment) {
  const auto has = [&](const char* name) { return !value_of(environment, name).empty(); };
  // A Muster job keeps its submitter's variables, which may be those of another system's job.
  if (has("MUSTER_JOB_ID") && has("MUSTER_JOB_TASKS_BY_NODE")) return muster_job(environment);
  // A rank or a farm's task keeps the variables of a site's Slurm job, but not its nodes.
  const bool has_nodes = has("SLURM_NODELIST") ||
                         (has("SLURM_JOB_NODELIST") && !has("MUSTER_RANK") && !has("MUSTER_TASK"));
  // Slurm comes before PBS, for its PBS wrappers set PBS's variables too.
  if ((has("SLURM_JOB_ID") || has("SLURM_JOBID")) && has_nodes) {
    return slurm_job(os::without_shims(environment));
  }
  return has("PBS_NODEFILE") ? pbs_job(os::without_shims(environment)) : nullptr;
}

}  // namespace muster::launch
