#include "shepherd/host_check.h"

#include <fmt/core.h>

#include "os/command.h"
#include "os/cpus.h"
#include "os/self.h"
#include "shepherd/rank_environment.h"
#include "shepherd/shared_memory.h"
#include "wire/codec.h"

namespace muster::shepherd {
namespace {

Result<resource::Topology> discover_topology(const wire::Job& job) {
  // hwloc's plugins look for GPUs and displays, which takes long and says nothing about CPUs.
  Environment settings{{"HWLOC_PLUGINS_PATH", "/nonexistent"}};
  for (const auto& [name, value] : job.environment) {
    if (name.starts_with("HWLOC_")) settings[name] = value;
  }
  const auto result = os::run_command(
      {.arguments = {os::installed_file("muster-topology")}, .environment = settings}, 1min);
  if (!result) return fail(result.error());
  auto topology = wire::decode<resource::Topology>(result->output);
  if (!topology) return fail({.cause = std::string(trim(result->errors))});
  return std::move(*topology);
}

}  // namespace

HostCheck check_host(const wire::Job& job) {
  HostCheck check{.cores = os::count_cores(os::allowed_cpus())};
  if (job.binding.needs_topology()) {
    auto topology = discover_topology(job);
    if (!topology) {
      check.problem = {verdict::Cause::kLaunchConnect,
                       fmt::format("the CPUs cannot be mapped ({})", topology.error().cause), "",
                       "install hwloc's library there, or run without binding"};
      return check;
    }
    check.topology = std::move(*topology);
  }
  if (job.skip_checks) return check;

  for (const model::Program& program : job.programs) {
    auto found = check_program(program.arguments.front(), directory_of(job, program),
                               environment_of(job, program));
    if (!found) {
      check.problem = std::move(found.error());
      return check;
    }
    check.programs.push_back(std::move(*found));
  }
  if (shared_memory_is_full()) {
    check.problem = {verdict::Cause::kSharedMemory, "/dev/shm is full", "",
                     "remove what dead jobs have left there; a program that needs no shared "
                     "memory can run with --skip-checks"};
  }
  return check;
}

std::uint32_t rank_capacity(const HostCheck& check, const resource::Binding& binding) {
  const auto count = [&](resource::Level level) {
    return static_cast<std::uint32_t>(check.topology.at(level).size());
  };
  if (binding.ranks_each != 0) return binding.ranks_each * count(binding.across);
  const bool by_thread = binding.to == resource::Level::kThread;
  return (by_thread ? count(binding.to) : check.cores) / binding.cpus_per_rank;
}

}  // namespace muster::shepherd
