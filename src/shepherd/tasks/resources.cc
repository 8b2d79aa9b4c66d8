#include "shepherd/tasks/resources.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "os/files.h"
#include "shepherd/memory_group.h"

namespace muster::shepherd {
namespace {

std::uint64_t bytes_of_pages(std::uint64_t pages) {
  return pages * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

Gpus find_gpus(const Environment& environment) {
  // ROCm applies its own variable first and CUDA's to what is left, so only one may be narrowed.
  for (const char* name : {"ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                           "ZE_AFFINITY_MASK"}) {
    if (!environment.contains(name)) continue;
    Gpus gpus{.variable = name};
    for (const std::string_view id : split(value_of(environment, name), ',')) {
      if (trim(id).empty() || id == "-1" || id == "NoDevFiles") break;
      gpus.ids.emplace_back(trim(id));
    }
    return gpus;
  }
  Gpus gpus{.variable = "CUDA_VISIBLE_DEVICES"};
  const std::size_t count = os::list_directory("/proc/driver/nvidia/gpus").size();
  while (gpus.ids.size() < count) gpus.ids.push_back(std::to_string(gpus.ids.size()));
  return gpus;
}

std::uint64_t usable_memory_bytes(const Environment& own) {
  const auto number_in = [&](const char* name) {
    return parse_integer<std::uint64_t>(value_of(own, name)).value_or(0);
  };
  std::uint64_t granted_mib = number_in("SLURM_MEM_PER_NODE");
  if (granted_mib == 0) {
    granted_mib = number_in("SLURM_MEM_PER_CPU") * number_in("SLURM_CPUS_ON_NODE");
  }
  return std::min({bytes_of_pages(static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES))),
                   MemoryGroup::own().limit_bytes().value_or(UINT64_MAX),
                   granted_mib == 0 ? UINT64_MAX : granted_mib * kMiB});
}

std::uint64_t private_memory_bytes(std::span<const pid_t> processes) {
  std::uint64_t pages = 0;
  for (const pid_t process : processes) {
    const std::string sizes = os::read_or_empty(fmt::format("/proc/{}/statm", process));
    const auto fields = words(sizes);
    if (fields.size() < 3) continue;
    const std::uint64_t resident = parse_integer<std::uint64_t>(fields[1]).value_or(0);
    pages += resident - std::min(resident, parse_integer<std::uint64_t>(fields[2]).value_or(0));
  }
  return bytes_of_pages(pages);
}

}  // namespace muster::shepherd
