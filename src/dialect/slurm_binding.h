#pragma once

#include "resource/binding.h"
#include "resource/gpus.h"

/// The values of the Slurm options that say where a step's tasks lie.
namespace muster::dialect::slurm {

/// How tasks are dealt out over nodes, and over the sockets of each.
struct Distribution {
  enum class Over : std::uint8_t { kBlock, kCyclic, kPlane, kArbitrary };
  Over nodes = Over::kBlock;
  std::uint32_t plane_size = 0;  ///< 0 if it is left to SLURM_DIST_PLANESIZE.
  bool is_cyclic_over_sockets = false;
  bool packs = false;  ///< Each node is filled before the next gets more than one task.
  MUSTER_FIELDS({1, nodes}, {2, plane_size}, {3, is_cyclic_over_sockets}, {4, packs})
};

/// "block:cyclic:fcyclic,Pack", "plane=4" and the like.
Result<Distribution> parse_distribution(std::string_view text);

/// "verbose,cores", "map_cpu:0,4", "mask_ldom:0x1,0x2" and the like.
Result<void> read_cpu_binding(std::string_view text, resource::Binding& binding);

/// "local", "prefer,map_mem:0,1" and the like.
Result<resource::MemoryBinding> parse_memory_binding(std::string_view text);

/// "closest", "single:2", "per_task:1", "map_gpu:1,0" or "mask_gpu:0x3,0xC". "none" binds nothing.
Result<resource::GpuBinding> parse_gpu_binding(std::string_view text);

}  // namespace muster::dialect::slurm
