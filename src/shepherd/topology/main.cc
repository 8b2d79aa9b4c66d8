// muster-topology [--gpus]: prints the CPUs within the caller's affinity mask, and the host's GPUs.

#include <fmt/core.h>
#include <hwloc.h>
#include <unistd.h>

#include <algorithm>

#include "os/cpus.h"
#include "os/fd.h"
#include "resource/share.h"
#include "shepherd/topology/find_gpus.h"
#include "wire/codec.h"

namespace muster::shepherd {
namespace {

/// The first part of this type that holds `thread`. High-bandwidth memory is a second NUMA node
/// over the same CPUs.
hwloc_obj_t holder_of(hwloc_topology_t topology, hwloc_obj_type_t type, hwloc_obj_t thread) {
  return hwloc_get_next_obj_covering_cpuset_by_type(topology, thread->cpuset, type, nullptr);
}

resource::Topology read_topology(hwloc_topology_t topology) {
  resource::Topology found;
  hwloc_obj_t last_core = nullptr;
  for (hwloc_obj_t thread = nullptr;
       (thread = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, thread)) != nullptr;) {
    hwloc_obj_t core = holder_of(topology, HWLOC_OBJ_CORE, thread);
    if (core == nullptr || core != last_core) {
      const auto number_of = [&](hwloc_obj_type_t type, std::size_t otherwise) {
        hwloc_obj_t part = holder_of(topology, type, thread);
        if (part == nullptr) return static_cast<std::uint32_t>(otherwise);
        return type == HWLOC_OBJ_NUMANODE ? part->os_index : part->logical_index;
      };
      const std::uint32_t socket = number_of(HWLOC_OBJ_PACKAGE, 0);
      found.cores.push_back({.l2_cache = number_of(HWLOC_OBJ_L2CACHE, found.cores.size()),
                             .l3_cache = number_of(HWLOC_OBJ_L3CACHE, socket),
                             .numa_node = number_of(HWLOC_OBJ_NUMANODE, 0),
                             .socket = socket});
    }
    resource::add_to(found.cores.back().cpus, {thread->os_index});
    last_core = core;
  }
  return found;
}

/// Each thing that hwloc looks for costs some files for every CPU.
void ask_for_less(hwloc_topology_t topology) {
  // This part visits every CPU, and adds nothing to what Linux says.
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  for (const auto type : {HWLOC_OBJ_PACKAGE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_L2CACHE, HWLOC_OBJ_CORE})
    hwloc_topology_set_type_filter(topology, type, HWLOC_TYPE_FILTER_KEEP_ALL);
  // Groups hold the cores of a NUMA node together.
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_NO_DISTANCES |
                                         HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
                                         HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS);
}

int print_hardware(bool with_gpus) {
  hwloc_topology_t topology = nullptr;
  const bool is_ready = hwloc_topology_init(&topology) == 0;
  if (is_ready) ask_for_less(topology);
  if (!is_ready || hwloc_topology_load(topology) != 0) {
    fmt::print(stderr, "{}\n", system_error("hwloc failed").text());
    return 1;
  }
  resource::Hardware found{read_topology(topology)};
  // HWLOC_SYNTHETIC and HWLOC_XMLFILE may describe a larger machine, to see how ranks would lie.
  found.has_real_cpus = hwloc_topology_is_thissystem(topology) != 0 ||
                        std::ranges::includes(os::online_cpus(), found.topology.cpus());
  hwloc_topology_destroy(topology);
  if (found.has_real_cpus) found.topology = found.topology.within(os::allowed_cpus());
  if (with_gpus) found.gpus = find_gpus();
  return os::write_all(STDOUT_FILENO, wire::encode(found)) ? 0 : 1;
}

}  // namespace
}  // namespace muster::shepherd

int main(int argc, char**) { return muster::shepherd::print_hardware(argc > 1); }
