#include "agent/hardware.h"

#include <sys/statvfs.h>
#include <sys/sysinfo.h>

#include "os/cpus.h"
#include "os/files.h"
#include "os/log.h"
#include "os/process_table.h"
#include "os/self.h"
#include "wire/host_hardware.h"

namespace muster::agent {

resource::Hardware find_hardware() {
  for (const bool with_gpus : {true, false}) {
    auto found = wire::discover_hardware(os::own_environment(), with_gpus, 1min);
    if (found) return std::move(*found);
    os::log((with_gpus ? "no GPUs are offered: " : "each CPU counts as a core: ") +
            found.error().text());
  }
  resource::Hardware plain{.has_real_cpus = true};
  for (const std::uint32_t cpu : os::allowed_cpus())
    plain.topology.cores.push_back({.cpus = {cpu}, .l2_cache = cpu});
  return plain;
}

std::uint64_t usable_memory_mib() {
  struct sysinfo system {};
  sysinfo(&system);
  const std::uint64_t all = std::uint64_t{system.totalram} * system.mem_unit / kMiB;
  return all - std::min<std::uint64_t>(all / 20, 2048);
}

std::uint64_t usable_processes() {
  const auto limit = [](const std::string& name) {
    return parse_integer<std::uint64_t>(trim(os::read_or_empty("/proc/sys/kernel/" + name)))
        .value_or(0);
  };
  return std::min(limit("pid_max"), limit("threads-max")) / 4 * 3;
}

protocol::NodeLoad present_load() {
  protocol::NodeLoad load;
  getloadavg(&load.load, 1);
  load.free_memory_mib = os::count_in(os::read_or_empty("/proc/meminfo"), "MemAvailable:") / kKiB;
  return load;
}

std::uint64_t tmp_mib() {
  struct statvfs disk {};
  return statvfs("/tmp", &disk) == 0 ? std::uint64_t{disk.f_blocks} * disk.f_frsize / kMiB : 0;
}

resource::Hardware as_declared(const resource::Hardware& found, std::uint64_t cpus,
                               const Strings& gpu_types) {
  const bool are_there = cpus <= found.topology.cpu_count();
  return {are_there ? found.topology.first_cpus(cpus)
                    : resource::Topology::flat(static_cast<std::uint32_t>(cpus)),
          are_there && found.has_real_cpus, resource::as_declared(found.gpus, gpu_types)};
}

}  // namespace muster::agent
