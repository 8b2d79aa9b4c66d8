#include "agent/cgroup_tree.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/mount_table.h"
#include "os/files.h"
#include "os/process_table.h"
#include "os/self.h"

namespace muster::agent {
namespace {

constexpr const char* kDaemonGroup = "muster-daemons";
constexpr const char* kJobsGroup = "muster-jobs";

bool lists(std::string_view list, char separator, std::string_view item) {
  return std::ranges::count(split(trim(list), separator), item) != 0;
}

/// With an empty `controller`, this gives the folder of cgroup version 2.
std::string group_folder(std::string_view controller, std::string_view mounts,
                         std::string_view own_groups, std::string_view chosen) {
  std::optional<std::string_view> path;
  for (const std::string_view line : split(own_groups, '\n')) {
    const auto [controllers, own] = cut(cut(line, ':').second, ':');
    if (!own.empty() && lists(controllers, ',', controller)) path = chosen.empty() ? own : chosen;
  }
  if (!path) return "";
  std::string folder;
  for (const Mounted& mount : parse_mounts(mounts)) {
    const std::string root = mount.root == "/" ? "" : mount.root;
    const bool is_it = controller.empty() ? mount.type == "cgroup2"
                                          : mount.type == "cgroup" && mount.has_option(controller);
    if (is_it && path->starts_with(root) && (folder.empty() || mount.path.starts_with("/sys/"))) {
      folder = fmt::format("{}{}", mount.path, *path == "/" ? "" : path->substr(root.size()));
    }
  }
  return folder;
}

/// Hands the group's controllers to its children, and leaves out those that it cannot.
Cgroup with_children_enabled(Cgroup parent) {
  const std::string folder = parent.memory;
  const auto enable = [&](const std::string& controller) {
    return os::write_file(folder + "/cgroup.subtree_control", "+" + controller).has_value();
  };
  if (!enable("memory")) return {.is_version_2 = true};
  if (parent.cpuset.empty() || !enable("cpuset")) parent.cpuset.clear();
  if (parent.pids.empty() || !enable("pids")) parent.pids.clear();
  return parent;
}

bool are_all_ours(const std::vector<pid_t>& processes) {
  std::vector<pid_t> ours = os::ProcessTable().descendants_of(getpid());
  ours.push_back(getpid());
  return std::ranges::all_of(processes, [&](pid_t pid) {
    return std::ranges::count(ours, pid) != 0 || !os::status_of(pid);
  });
}

/// Unlike a job's own limit, this one leaves the jobs their swap.
void cap_memory(std::string_view jobs_folder, std::uint64_t mib) {
  static_cast<void>(
      os::write_file(fmt::format("{}/memory.max", jobs_folder), std::to_string(mib * kMiB)));
}

Cgroup prepare_version_2(Cgroup top, bool is_delegated, const Limits& for_all_jobs) {
  const std::string offered = os::read_or_empty(top.memory + "/cgroup.controllers");
  if (!lists(offered, ' ', "memory")) return {.is_version_2 = true};
  if (!lists(offered, ' ', "cpuset")) top.cpuset.clear();
  if (!lists(offered, ' ', "pids")) top.pids.clear();
  const std::vector<pid_t> residents = top.processes();
  if (const Cgroup home = top.child(kDaemonGroup);
      (is_delegated || are_all_ours(residents)) && home.create({})) {
    for (const pid_t pid : residents) static_cast<void>(home.enter(pid));
  }
  const Cgroup jobs = with_children_enabled(std::move(top)).child(kJobsGroup);
  if (jobs.memory.empty() || !jobs.create({.processes = for_all_jobs.processes}))
    return {.is_version_2 = true};
  cap_memory(jobs.memory, for_all_jobs.memory_mib);
  return with_children_enabled(jobs);
}

}  // namespace

Cgroup find_cgroup(std::string_view mounts, std::string_view own_groups,
                   const std::string& delegated) {
  // In version 1, systemd delegates only the controllers that it manages.
  Cgroup found{.memory = group_folder("memory", mounts, own_groups, delegated),
               .cpuset = group_folder("cpuset", mounts, own_groups, ""),
               .freezer = group_folder("freezer", mounts, own_groups, ""),
               .pids = group_folder("pids", mounts, own_groups, delegated),
               .devices = group_folder("devices", mounts, own_groups, delegated)};
  if (!found.memory.empty()) return found;
  std::string folder = group_folder("", mounts, own_groups, delegated);
  if (base_name(folder) == kDaemonGroup)
    folder.resize(folder_of(folder).size());  // We have been here before.
  return {folder, folder, /*is_version_2=*/true, "", folder, folder};
}

Strings keeper_groups_in(std::string_view mounts, std::string_view own_groups,
                         const std::string& delegated) {
  if (delegated.empty()) return {};
  if (const Cgroup top = find_cgroup(mounts, own_groups, delegated); top.is_version_2)
    return {top.child(kDaemonGroup).memory};
  Strings folders{group_folder("name=systemd", mounts, own_groups, delegated),
                  group_folder("", mounts, own_groups, delegated)};
  std::erase(folders, "");
  return folders;
}

Cgroup prepare_cgroup(Cgroup top, bool is_delegated, const Limits& for_all_jobs) {
  Cgroup parent = top.is_version_2 && !top.memory.empty()
                      ? prepare_version_2(std::move(top), is_delegated, for_all_jobs)
                      : std::move(top);
  for (std::string* folder : {&parent.memory, &parent.cpuset, &parent.pids, &parent.devices}) {
    const std::string probe = fmt::format("{}/muster-probe-{}", *folder, os::random_hex(8));
    if (!folder->empty() && (mkdir(probe.c_str(), 0755) != 0 || rmdir(probe.c_str()) != 0))
      folder->clear();
  }
  return parent;
}

void renew_memory_cap(const Cgroup& jobs, std::uint64_t mib) {
  if (jobs.is_version_2 && base_name(jobs.memory) == kJobsGroup) cap_memory(jobs.memory, mib);
}

}  // namespace muster::agent
