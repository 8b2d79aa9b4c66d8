#include "os/main_process.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <vector>

#include "base/text.h"
#include "os/container_signals.h"
#include "os/process_table.h"

namespace muster::os {
namespace {

/// PyTorch names the threads that it starts for a process group. A fork does not copy them.
bool has_process_group(pid_t process) {
  constexpr auto kNames = std::to_array<std::string_view>({"pt_gloo", "pt_nccl"});
  return std::ranges::any_of(threads_of(process), [&](pid_t thread) {
    return thread != process && starts_with_any(proc_file(thread, "comm"), kNames);
  });
}

bool talks_to_ranks(pid_t process) {
  const std::string maps = proc_file(process, "maps");
  return contains(maps, "/libmpi.") || contains(maps, "/libmpi_") || contains(maps, "/libmpich") ||
         (contains(maps, "/libtorch_cpu") && has_process_group(process));
}

/// What a script pipes its program's output through. It starts last, and so would be the youngest.
bool is_filter(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>({"tee", "grep", "sed", "awk", "ts"});
  return std::ranges::count(kNames, name) != 0;
}

}  // namespace

pid_t main_process_of(std::span<const pid_t> family) {
  if (family.size() == 1) return family.front();
  const auto merit = [](pid_t process) {
    const ProcessStatus status = status_of(process).value_or(ProcessStatus{.state = 'Z'});
    const bool is_eligible = status.state != 'Z' && !status.name.starts_with("muster-") &&
                             !is_of_container_runtime(process, status.name);
    return std::tuple(is_eligible, is_eligible && talks_to_ranks(process), !status.is_forked_copy,
                      duration_of_ticks(status.cpu_ticks) / 500ms, !is_filter(status.name),
                      status.start_ticks, process);
  };
  std::vector<decltype(merit(0))> merits(family.size());
  std::ranges::transform(family, merits.begin(), merit);
  return std::get<pid_t>(std::ranges::max(merits));
}

}  // namespace muster::os
