#include "request/variables.h"

#include <algorithm>
#include <array>

namespace muster::request {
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
});

constexpr auto kOfALauncher = std::to_array<std::string_view>({
    "SLURM_*",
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

// An array job's index says nothing of the layout, and its program cannot do without it.
constexpr std::string_view kArrayVariables = "SLURM_ARRAY_";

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
    const std::string& name = variable.first;
    return matches(kPerHost, name) ||
           (matches(kOfALauncher, name) && !name.starts_with(kArrayVariables));
  });
  return passed;
}

Environment variables_of_this_host(const Environment& environment) {
  Environment own = environment;
  std::erase_if(own, [](const auto& variable) { return !matches(kPerHost, variable.first); });
  return own;
}

}  // namespace muster::request
