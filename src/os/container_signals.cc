#include "os/container_signals.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <set>

#include "os/files.h"
#include "os/process_table.h"

namespace muster::os {
namespace {

bool is_starter(pid_t pid, std::string_view name) {
  if (name == "starter-suid") return true;  // Its program's path is hidden from its user.
  if (name != "starter" && name != "appinit" && name != "sinit") return false;
  const std::string path = read_link(fmt::format("/proc/{}/exe", pid));
  return contains(path, "/apptainer/bin/starter") || contains(path, "/singularity/bin/starter");
}

bool is_file_server(std::string_view name) {
  return name.starts_with("squashfuse") || name == "fuse-overlayfs" || name == "fuse2fs" ||
         name == "gocryptfs";
}

bool is_for_all(int signal) { return signal == SIGKILL || signal == SIGSTOP || signal == SIGCONT; }

}  // namespace

bool is_of_container_runtime(pid_t pid, std::string_view name) {
  return is_starter(pid, name) || is_file_server(name);
}

std::vector<pid_t> sparing_runtimes(std::vector<pid_t> processes, int signal) {
  if (is_for_all(signal)) return processes;
  std::map<pid_t, pid_t> starters;  // The parent of each.
  std::map<pid_t, pid_t> servers;
  std::set<pid_t> parents_of_programs;
  for (const pid_t pid : processes) {
    const ProcessStatus status = status_of(pid).value_or(ProcessStatus{});
    if (is_starter(pid, status.name)) {
      starters[pid] = status.parent;
    } else if (is_file_server(status.name)) {
      servers[pid] = status.parent;
    } else {
      parents_of_programs.insert(status.parent);
    }
  }
  std::set<pid_t> spared;
  for (pid_t pid : parents_of_programs) {
    while (starters.contains(pid) && spared.insert(pid).second) pid = starters[pid];
  }
  std::erase_if(processes, [&](pid_t pid) {
    return spared.contains(servers.contains(pid) ? servers[pid] : pid);
  });
  return processes;
}

void signal_groups(const std::vector<pid_t>& groups, int signal) {
  std::map<pid_t, std::vector<pid_t>> members;
  if (!is_for_all(signal)) {
    for (const pid_t pid : all_processes()) members[getpgid(pid)].push_back(pid);
  }
  for (const pid_t group : groups) {
    std::vector<pid_t> receivers = sparing_runtimes(members[group], signal);
    // That also reaches one that is just forked.
    if (receivers == members[group]) receivers = {-group};
    for (const pid_t pid : receivers) kill(pid, signal);
  }
}

}  // namespace muster::os
