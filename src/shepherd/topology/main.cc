// muster-topology: prints the parts of this host that lie within the caller's affinity mask.
#include <fmt/core.h>
#include <hwloc.h>
#include <unistd.h>

#include <algorithm>

#include "os/cpus.h"
#include "os/fd.h"
#include "resource/binding.h"
#include "wire/codec.h"

namespace muster::shepherd {
namespace {

using resource::CpuSet;

/// Where the host has no such parts, `otherwise` stands in for them.
std::vector<CpuSet> parts_of(hwloc_topology_t topology, hwloc_obj_type_t type,
                             const CpuSet& allowed, const std::vector<CpuSet>& otherwise) {
  std::vector<CpuSet> parts;
  for (hwloc_obj_t part = nullptr;
       (part = hwloc_get_next_obj_by_type(topology, type, part)) != nullptr;) {
    CpuSet cpus = allowed;
    std::erase_if(cpus, [&](unsigned cpu) { return hwloc_bitmap_isset(part->cpuset, cpu) == 0; });
    // High-bandwidth memory is a second NUMA node over the same CPUs.
    if (!cpus.empty() && std::ranges::count(parts, cpus) == 0) parts.push_back(std::move(cpus));
  }
  return parts.empty() ? otherwise : parts;
}

int print_topology() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0 || hwloc_topology_load(topology) != 0) {
    fmt::print(stderr, "{}\n", system_error("hwloc failed").text());
    return 1;
  }
  const CpuSet allowed = os::allowed_cpus();
  resource::Topology found;
  found.threads = parts_of(topology, HWLOC_OBJ_PU, allowed, {allowed});
  found.cores = parts_of(topology, HWLOC_OBJ_CORE, allowed, found.threads);
  found.sockets = parts_of(topology, HWLOC_OBJ_PACKAGE, allowed, {allowed});
  found.numa_nodes = parts_of(topology, HWLOC_OBJ_NUMANODE, allowed, found.sockets);
  hwloc_topology_destroy(topology);
  return os::write_all(STDOUT_FILENO, wire::encode(found)) ? 0 : 1;
}

}  // namespace
}  // namespace muster::shepherd

int main() { return muster::shepherd::print_topology(); }
