#include "model/variables.h"

#include <algorithm>
#include <array>

namespace muster::model {
namespace {

// A final * matches any ending.
constexpr auto kPerHost = std::to_array<std::string_view>({
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
    "HOSTNAME",
    "SSH_AUTH_SOCK",
    "SSH_CLIENT",
    "SSH_CONNECTION",
    "SSH_TTY",
    "XDG_RUNTIME_DIR",
    "XDG_SESSION_ID",
    "DBUS_SESSION_BUS_ADDRESS",
    "KRB5CCNAME",
    "MUSTER_JOB_NODE",
    "MUSTER_JOB_TOKEN",
    "PBS_NODENUM",
    "PBS_TASKNUM",
    "PBS_VNODENUM",
    "SLURMD_NODENAME",
    "SLURM_CPUS_ON_NODE",
    "SLURM_GPUS_ON_NODE",
    "SLURM_JOB_GPUS",
    "SLINGSHOT_*",
});

constexpr auto kOfALauncher = std::to_array<std::string_view>({
    // Intel MPI believes these over PMI, and then loses shared memory or dies in MPI_Init.
    "SLURM_NODELIST",
    "SLURM_NNODES",
    "SLURM_NTASKS",
    "SLURM_NPROCS",
    "SLURM_TASKS_PER_NODE",
    "SLURM_DISTRIBUTION",
    // These would tell a rank that srun had started it, and as which task.
    "SLURM_STEP*",
    "SLURM_PROCID",
    "SLURM_LOCALID",
    "SLURM_NODEID",
    "SLURM_GTIDS",
    "SLURM_TASK_PID",
    "SLURM_CPU_BIND*",
    "SLURM_LAUNCH_NODE_IPADDR",
    "SLURM_SRUN_*",
    "SLURM_MPI_TYPE",
    "SLURM_PMI*",
    "PMI_*",
    "PMIX_*",
    "OMPI_MCA_ess*",
    "OMPI_COMM_WORLD_*",
    "OMPI_PARENT_PORT",
    "MPI_LOCALRANKID",
    "MPI_LOCALNRANKS",
    // These make Intel MPI look for Slurm's PMI library, and not at the socket that we give it.
    "I_MPI_PMI_LIBRARY",
    "I_MPI_PMI",
});

constexpr auto kForARank = std::to_array<std::string_view>({
    "MUSTER_RANK",
    "MUSTER_SIZE",
    "MUSTER_LOCAL_*",
    "MUSTER_RESTART_COUNT",
    "PMI_*",
    "PMIX_*",
    "MPI_LOCAL*",
    "MPIR_CVAR_PMI_VERSION",
    "MPIR_CVAR_POLLS_BEFORE_YIELD",
    "I_MPI_WAIT_MODE",
    "OMPI_COMM_WORLD_*",
    "OMPI_PARENT_PORT",
    "OMPI_MCA_schizo",
    "OMPI_MCA_orte_bound_at_launch",
    "OMPI_MCA_orte_precondition_transports",
    "OMPI_MCA_btl_vader_backing_directory",
    "OMPI_MCA_mpi_yield_when_idle",
    "FI_OPX_UUID",
    "SLINGSHOT_*",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
    // By these two, scancel and sstat find a step's processes.
    "SLURM_STEP_ID",
    "SLURM_PROCID",
    // PyTorch's.
    "RANK",
    "WORLD_SIZE",
    "LOCAL_RANK",
    "LOCAL_WORLD_SIZE",
    "GROUP_RANK",
    "GROUP_WORLD_SIZE",
    "ROLE_NAME",
    "ROLE_RANK",
    "ROLE_WORLD_SIZE",
    "MASTER_ADDR",
    "MASTER_PORT",
    "GLOO_SOCKET_IFNAME",
    "TORCHELASTIC_*",
});

template <class Patterns>
bool matches(const Patterns& patterns, std::string_view name) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : name == pattern;
  });
}

}  // namespace

Environment variables_for_all_hosts(const Environment& caller) {
  Environment passed = caller;
  std::erase_if(passed, [](const auto& variable) {
    return matches(kPerHost, variable.first) || matches(kOfALauncher, variable.first);
  });
  return passed;
}

Environment variables_of_this_host(const Environment& environment) {
  Environment own = environment;
  std::erase_if(own, [](const auto& variable) { return !matches(kPerHost, variable.first); });
  return own;
}

Strings names_for_a_rank(const Environment& environment) {
  Strings names;
  for (const auto& [name, value] : environment) {
    if (matches(kForARank, name)) names.push_back(name);
  }
  return names;
}

}  // namespace muster::model
