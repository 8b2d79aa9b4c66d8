#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <vector>

namespace muster::os {

/// Logical CPUs by the kernel's numbers, in rising order.
using Cpus = std::vector<std::uint32_t>;

/// The CPUs that a process may run on. Empty if it is gone. 0 means this one.
Cpus allowed_cpus(pid_t pid = 0);

Cpus online_cpus();

/// How many physical cores these CPUs lie on. Reads /sys, which is far quicker than hwloc.
std::uint32_t count_cores(std::span<const std::uint32_t> cpus);

/// An affinity mask that is built in advance, so that applying it allocates nothing.
class CpuMask {
 public:
  explicit CpuMask(std::span<const std::uint32_t> cpus);
  bool apply() const;

  /// Takes the numbers for those of NUMA nodes, and has this process allocate from them.
  bool apply_to_memory(bool may_overflow) const;

 private:
  std::vector<unsigned long> words_;
};

}  // namespace muster::os
