#include "agent/hardware.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <map>

#include "base/host_list.h"
#include "os/files.h"

namespace muster::agent {

os::Cpus usable_cpus() {
  os::Cpus cpus = os::allowed_cpus();
  std::map<std::uint32_t, std::uint32_t> core_of;
  for (const std::uint32_t cpu : cpus) {
    const std::string path =
        fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu);
    const auto siblings = expand_numbers(trim(os::read_or_empty(path)));
    core_of[cpu] = siblings.empty() ? cpu : siblings.front();
  }
  std::ranges::stable_sort(cpus, {}, [&](std::uint32_t cpu) { return core_of[cpu]; });
  return cpus;
}

std::uint64_t usable_memory_mib() {
  struct sysinfo system {};
  sysinfo(&system);
  const std::uint64_t all = std::uint64_t{system.totalram} * system.mem_unit / kMiB;
  return all - std::min<std::uint64_t>(all / 20, 2048);
}

std::uint32_t count_gpus() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  if (library == nullptr) return 0;
  const auto initialise = reinterpret_cast<int (*)()>(dlsym(library, "nvmlInit_v2"));
  const auto get_count =
      reinterpret_cast<int (*)(unsigned*)>(dlsym(library, "nvmlDeviceGetCount_v2"));
  unsigned count = 0;
  const bool is_counted =
      initialise != nullptr && get_count != nullptr && initialise() == 0 && get_count(&count) == 0;
  return is_counted ? count : 0;
}

}  // namespace muster::agent
