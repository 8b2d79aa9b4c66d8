#include "shepherd/host_check.h"

#include <fmt/core.h>

#include <future>

#include "os/cpus.h"
#include "os/files.h"
#include "os/self.h"
#include "shepherd/rank_environment.h"
#include "shepherd/shared_memory.h"
#include "shepherd/torch.h"
#include "wire/codec.h"
#include "wire/host_hardware.h"

namespace muster::shepherd {
namespace {

bool has_gpu_driver(const Environment& environment) {
  const std::string root(value_of(environment, "MUSTER_SYSTEM_ROOT"));
  return !os::list_directory(root + "/proc/driver/nvidia").empty() ||
         !os::list_directory(root + "/sys/class/kfd").empty();
}

/// Those that the batch system or the user has left visible, or else all.
resource::Gpus offered_gpus(const resource::Gpus& found, const Environment& environment) {
  auto visible = resource::visible_gpus(environment);
  if (!visible) return found;
  for (resource::Gpu& gpu : *visible) {
    const auto known = std::ranges::find(found, gpu.id, &resource::Gpu::id);
    gpu.vendor = resource::vendor_of(found);
    if (known != found.end()) gpu = *known;
  }
  return *visible;
}

Result<resource::Hardware> find_hardware(const wire::Job& job,
                                         const std::optional<model::HostShare>& share) {
  const bool is_only_divided = !job.binding.needs_topology(1);
  if (share && share->hardware.has_real_cpus) return share->hardware;
  // On a node whose CPUs are only counted, a step is bound only if it asks to be.
  const bool needs_topology = job.needs_topology && !(share && is_only_divided);
  const Environment environment = environment_of(job, {});
  const bool with_gpus = job.needs_gpus && !share && has_gpu_driver(environment);

  Result<resource::Hardware> found;
  if (needs_topology || with_gpus) found = wire::discover_hardware(environment, with_gpus, 1min);
  // Nobody asked for the default binding, so no job fails for want of it.
  if (!found && is_only_divided && !with_gpus) found = {};
  if (!found) return found;
  if (!needs_topology) found->topology = {};
  found->gpus = share ? share->hardware.gpus : offered_gpus(found->gpus, environment);
  return found;
}

void check_programs(const wire::Job& job, HostCheck& check) {
  for (const model::Program& program : job.programs) {
    auto found = check_program(program.arguments.front(), directory_of(job, program),
                               environment_of(job, program));
    if (!found) {
      check.problem = std::move(found.error());
      return;
    }
    check.programs.push_back(std::move(*found));
  }
  if (shared_memory_is_full()) {
    check.problem = {verdict::Cause::kSharedMemory, "/dev/shm is full", "",
                     "remove what dead jobs have left there; a program that needs no shared "
                     "memory can run with --skip-checks"};
  }
}

}  // namespace

HostCheck check_host(const wire::Job& job, const std::optional<model::HostShare>& share) {
  // The hardware and the programs are each looked at by another process, so both can go on at once.
  auto mapping = std::async(
      job.needs_topology ? std::launch::async | std::launch::deferred : std::launch::deferred,
      [&] { return find_hardware(job, share); });
  HostCheck check{.cores = os::count_cores(os::allowed_cpus())};
  if (job.for_torch) check.named_ip = address_of_own_name();
  if (!job.skip_checks) check_programs(job, check);
  if (auto hardware = mapping.get()) {
    check.hardware = std::move(*hardware);
  } else {
    check.problem = {verdict::Cause::kLaunchConnect,
                     fmt::format("the hardware cannot be mapped ({})", hardware.error().cause), "",
                     "install hwloc's library there, or run without binding"};
  }
  return check;
}

std::uint32_t rank_capacity(const HostCheck& check, const resource::Binding& binding) {
  const resource::Topology& host = check.hardware.topology;
  if (host.cores.empty()) return check.cores / binding.cpus_per_rank;
  const resource::Topology usable = usable_part(binding, host).value_or(host);
  const auto count = [&](resource::Level level) {
    return static_cast<std::uint32_t>(usable.parts(level).size());
  };
  if (binding.ranks_each != 0) return binding.ranks_each * count(binding.across);
  const bool by_thread = binding.to == resource::Level::kThread;
  return count(by_thread ? resource::Level::kThread : resource::Level::kCore) /
         binding.cpus_per_rank;
}

}  // namespace muster::shepherd
