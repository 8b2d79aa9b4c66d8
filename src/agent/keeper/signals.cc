#include "agent/keeper/signals.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <set>

#include "base/text.h"
#include "os/files.h"
#include "os/process_table.h"

namespace muster::agent {
namespace {

bool is_launcher(pid_t pid) {
  const std::string path = os::read_link(fmt::format("/proc/{}/exe", pid));
  const std::string_view name = cut(base_name(path), ' ').first;  // An upgrade adds " (deleted)".
  return name == "muster" || name.starts_with("muster-") || name.starts_with("hydra_") ||
         std::ranges::count(words("mpiexec.hydra orterun orted prte prted"), name) != 0;
}

bool catches(pid_t pid, int signal) {
  constexpr std::string_view kKey = "\nSigCgt:\t";
  const std::string status = os::read_or_empty(fmt::format("/proc/{}/status", pid));
  const std::size_t at = status.find(kKey);
  const auto mask = parse_integer<std::uint64_t>(
      at == std::string::npos ? "" : status.substr(at + kKey.size(), 16), 16);
  return (mask.value_or(0) >> (signal - 1) & 1) != 0;
}

}  // namespace

std::vector<pid_t> rank_groups_among(const std::vector<pid_t>& processes) {
  std::vector<pid_t> groups;
  for (const pid_t pid : processes) {
    const auto status = os::status_of(pid);
    if (!status || status->group != pid || status->name.starts_with("muster-")) continue;
    const auto parent = os::status_of(status->parent);
    if (parent && parent->name == "muster-shepherd") groups.push_back(-pid);
  }
  return groups;
}

std::vector<pid_t> receivers_among(const std::vector<pid_t>& processes, int signal) {
  if (signal == SIGKILL || signal == SIGSTOP || signal == SIGCONT) return processes;
  std::map<pid_t, pid_t> parent_of;
  std::set<pid_t> parents;
  std::set<pid_t> launchers;
  for (const pid_t pid : processes) {
    parents.insert(parent_of[pid] = os::status_of(pid).value_or(os::ProcessStatus{}).parent);
    if (is_launcher(pid)) launchers.insert(pid);
  }
  const auto is_of_a_rank = [&](pid_t pid) {
    for (std::size_t depth = 0; parent_of.contains(pid) && depth < processes.size(); ++depth) {
      if (launchers.contains(pid = parent_of[pid])) return true;
    }
    return false;
  };
  std::vector<pid_t> receivers = processes;
  std::erase_if(receivers, [&](pid_t pid) {
    // Beside a launcher, any other process is a helper such as tee.
    const bool does_the_work = !parents.contains(pid) && (launchers.empty() || is_of_a_rank(pid));
    return launchers.contains(pid) || (!does_the_work && !catches(pid, signal));
  });
  return receivers;
}

}  // namespace muster::agent
