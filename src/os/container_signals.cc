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
  return (name == "starter" || name == "appinit" || name == "sinit") &&
         contains(read_link(fmt::format("/proc/{}/exe", pid)), "/bin/starter");
}

bool is_file_server(std::string_view name) {
  return name.starts_with("squashfuse") || name.starts_with("fuse") || name == "gocryptfs";
}

}  // namespace

std::vector<pid_t> sparing_runtimes(std::vector<pid_t> processes, int signal) {
  if (signal == SIGKILL || signal == SIGSTOP || signal == SIGCONT) return processes;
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

void signal_group(pid_t group, int signal) {
  std::vector<pid_t> members = all_processes();
  std::erase_if(members, [&](pid_t pid) { return getpgid(pid) != group; });
  std::vector<pid_t> receivers = sparing_runtimes(members, signal);
  if (receivers == members) receivers = {-group};  // That also reaches one that is just forked.
  for (const pid_t pid : receivers) kill(pid, signal);
}

}  // namespace muster::os
