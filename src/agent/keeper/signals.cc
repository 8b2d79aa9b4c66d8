#include "agent/keeper/signals.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <set>

#include "base/text.h"
#include "os/container_signals.h"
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
  const std::string status = os::proc_file(pid, "status");
  const auto mask = parse_integer<std::uint64_t>(os::word_after(status, "SigCgt:"), 16);
  return (mask.value_or(0) >> (signal - 1) & 1) != 0;
}

}  // namespace

std::vector<pid_t> rank_groups_among(const std::vector<pid_t>& processes) {
  std::vector<pid_t> groups;
  for (const pid_t pid : processes) {
    const auto status = os::status_of(pid);
    if (!status || status->group != pid || status->name.starts_with("muster-")) continue;
    const auto parent = os::status_of(status->parent);
    if (parent && parent->name == "muster-shepherd") groups.push_back(pid);
  }
  return groups;
}

std::vector<pid_t> choose_receivers(const std::map<pid_t, SignalFacts>& processes) {
  std::set<pid_t> parents;
  bool has_launcher = false;
  for (const auto& [pid, facts] : processes) {
    parents.insert(facts.parent);
    has_launcher = has_launcher || facts.is_launcher;
  }
  const auto is_of_a_rank = [&](pid_t pid) {
    // The table is not read at one moment, so it may hold a loop.
    for (std::size_t depth = 0; processes.contains(pid) && depth < processes.size(); ++depth) {
      if (processes.at(pid).is_launcher) return true;
      pid = processes.at(pid).parent;
    }
    return false;
  };
  std::vector<pid_t> receivers;
  for (const auto& [pid, facts] : processes) {
    // Beside a launcher, any other process is a helper such as tee.
    const bool does_the_work = !parents.contains(pid) && (!has_launcher || is_of_a_rank(pid));
    if (!facts.is_launcher && (does_the_work || facts.catches_it)) receivers.push_back(pid);
  }
  return receivers;
}

std::vector<pid_t> receivers_among(const std::vector<pid_t>& processes, int signal) {
  if (signal == SIGKILL || signal == SIGSTOP || signal == SIGCONT) return processes;
  std::map<pid_t, SignalFacts> facts;
  for (const pid_t pid : processes) {
    facts[pid] = {os::status_of(pid).value_or(os::ProcessStatus{}).parent, is_launcher(pid),
                  catches(pid, signal)};
  }
  std::vector<pid_t> receivers = choose_receivers(facts);
  const std::vector<pid_t> allowed = os::sparing_runtimes(processes, signal);
  std::erase_if(receivers, [&](pid_t pid) { return std::ranges::count(allowed, pid) == 0; });
  return receivers;
}

}  // namespace muster::agent
