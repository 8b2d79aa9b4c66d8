#include "launch/site/enclosing_job.h"

namespace muster::launch {

std::unique_ptr<EnclosingJob> find_enclosing_job(const Environment& environment) {
  const auto has = [&](const char* name) { return !value_of(environment, name).empty(); };
  // Slurm comes first, for its PBS wrappers set PBS's variables too.
  if ((has("SLURM_JOB_ID") || has("SLURM_JOBID")) &&
      (has("SLURM_JOB_NODELIST") || has("SLURM_NODELIST"))) {
    return slurm_job(environment);
  }
  return has("PBS_NODEFILE") ? pbs_job(environment) : nullptr;
}

}  // namespace muster::launch
