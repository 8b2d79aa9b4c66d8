#include "shepherd/rank_environment.h"

#include <fmt/core.h>

#include "base/text.h"
#include "model/variables.h"
#include "os/self.h"

namespace muster::shepherd {

std::string directory_of(const wire::Job& job, const model::Program& program) {
  if (program.directory.empty()) return job.directory;
  return program.directory.starts_with('/') ? program.directory
                                            : job.directory + "/" + program.directory;
}

Environment environment_of(const wire::Job& job, const model::Program& program) {
  Environment environment = model::variables_of_this_host(os::own_environment());
  override_with(environment, job.environment);
  override_with(environment, program.variables);
  if (!program.directory.empty()) environment["PWD"] = directory_of(job, program);
  return environment;
}

Environment keep_gpus(Environment environment, const resource::Gpus& all,
                      const resource::GpuPositions& kept) {
  environment = model::variables_of_this_host(environment);
  if (!resource::visible_gpus(environment)) show_gpus(environment, all, vendor_of(all));
  narrow_gpus(environment, kept, vendor_of(all));
  return environment;
}

void add_rank_variables(Environment& environment, const wire::Job& job, const LocalWorld& world,
                        const RankPlace& place, const std::string& scratch_directory,
                        bool is_crowded) {
  const auto set = [&](std::initializer_list<const char*> names, auto value) {
    for (const char* name : names) environment[name] = fmt::format("{}", value);
  };
  if (job.is_slurm_step) {
    set({"SLURM_PROCID"}, number(place.process.rank));
    set({"SLURM_LOCALID"}, place.local_rank);
    set({"SLURM_NODEID"}, world.host_number);
    set({"SLURM_GTIDS"}, world.rank_list);
    set({"SLURMD_NODENAME"}, world.host);
    environment.erase("SLURM_TASK_PID");
    if (place.gpus && environment.contains("SLURM_STEP_GPUS")) {
      const auto all = split(environment["SLURM_STEP_GPUS"], ',');
      Strings own;
      for (const std::uint32_t position : *place.gpus) {
        if (position < all.size()) own.emplace_back(all[position]);
      }
      set({"SLURM_STEP_GPUS"}, join(own, ","));
    }
  }
  if (!job.serves_mpi) return;
  // Wrapper scripts read the names that Hydra and Open MPI use, to choose a GPU for one.
  set({"MUSTER_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK"}, number(place.process.rank));
  set({"MUSTER_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE"}, world.world_size);
  set({"MUSTER_LOCAL_RANK", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"}, place.local_rank);
  set({"MUSTER_LOCAL_SIZE", "MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE"}, world.ranks.size());
  set({"MUSTER_RESTART_COUNT"}, job.restart_count);
  set({"PMI_FD"}, kPmiFd);
  if (place.process.world != WorldId{}) set({"PMI_SPAWNED"}, 1);

  // MPICH 5 aborts if it finds both PMI-1 and PMIx and is not told which to use.
  environment.try_emplace("MPIR_CVAR_PMI_VERSION", "1");
  // Without this, Open MPI 4 ignores our server and runs singletons.
  environment.try_emplace("OMPI_MCA_schizo", "ompi");
  // Binding is our job. Open MPI 4 would otherwise bind ranks that we left free.
  environment.try_emplace("OMPI_MCA_orte_bound_at_launch", "1");
  if (!environment.contains("OMPI_MCA_btl_sm_backing_directory")) {
    environment.try_emplace("OMPI_MCA_btl_vader_backing_directory", scratch_directory);
  }
  if (is_crowded) {
    environment.try_emplace("OMPI_MCA_mpi_yield_when_idle", "1");
    environment.try_emplace("I_MPI_WAIT_MODE", "1");
    environment.try_emplace("MPIR_CVAR_POLLS_BEFORE_YIELD", "1");
  }
}

}  // namespace muster::shepherd
