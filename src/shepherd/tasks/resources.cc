#include "shepherd/tasks/resources.h"

#include <unistd.h>

#include <algorithm>

#include "os/files.h"
#include "os/process_table.h"
#include "shepherd/memory_group.h"

namespace muster::shepherd {
namespace {

std::uint64_t bytes_of_pages(std::uint64_t pages) {
  return pages * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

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
    const std::string sizes = os::proc_file(process, "statm");
    const auto fields = words(sizes);
    if (fields.size() < 3) continue;
    const std::uint64_t resident = parse_integer<std::uint64_t>(fields[1]).value_or(0);
    pages += resident - std::min(resident, parse_integer<std::uint64_t>(fields[2]).value_or(0));
  }
  return bytes_of_pages(pages);
}

}  // namespace muster::shepherd
