#include "os/cpus.h"

#include <fmt/core.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <set>

#include "base/host_list.h"
#include "os/files.h"

namespace muster::os {
namespace {

constexpr std::uint32_t kMaxCpus = 8192;  // The most that Linux can be built for.
constexpr std::uint32_t kWordBits = 8 * sizeof(unsigned long);

}  // namespace

Cpus allowed_cpus(pid_t pid) {
  std::vector<unsigned long> words(kMaxCpus / kWordBits);
  Cpus cpus;
  if (sched_getaffinity(pid, kMaxCpus / 8, reinterpret_cast<cpu_set_t*>(words.data())) != 0) {
    return cpus;
  }
  for (std::uint32_t cpu = 0; cpu < kMaxCpus; ++cpu) {
    if ((words[cpu / kWordBits] >> (cpu % kWordBits) & 1) != 0) cpus.push_back(cpu);
  }
  return cpus;
}

Cpus online_cpus() { return expand_numbers(read_or_empty("/sys/devices/system/cpu/online")); }

std::uint32_t count_cores(std::span<const std::uint32_t> cpus) {
  std::set<std::uint32_t> counted;
  std::uint32_t cores = 0;
  for (const std::uint32_t cpu : cpus) {
    if (counted.contains(cpu)) continue;
    const Cpus siblings = expand_numbers(read_or_empty(
        fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)));
    counted.insert(siblings.begin(), siblings.end());
    ++cores;
  }
  return cores;
}

CpuMask::CpuMask(std::span<const std::uint32_t> cpus) : words_(kMaxCpus / kWordBits) {
  for (const std::uint32_t cpu : cpus) words_.at(cpu / kWordBits) |= 1UL << (cpu % kWordBits);
}

bool CpuMask::apply_to_memory(bool may_overflow) const {
  const int mode = may_overflow ? MPOL_PREFERRED : MPOL_BIND;
  // A kernel built without NUMA has one node, so the request is met.
  return syscall(SYS_set_mempolicy, mode, words_.data(), kMaxCpus) == 0 || errno == ENOSYS;
}

bool CpuMask::apply() const {
  return sched_setaffinity(0, kMaxCpus / 8, reinterpret_cast<const cpu_set_t*>(words_.data())) == 0;
}

}  // namespace muster::os
