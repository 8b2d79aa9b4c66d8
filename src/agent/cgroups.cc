#include "agent/cgroups.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/host_list.h"
#include "base/mount_table.h"
#include "os/files.h"
#include "os/process_table.h"
#include "os/self.h"

namespace muster::agent {
namespace {

bool lists(std::string_view list, char separator, std::string_view item) {
  return std::ranges::count(split(trim(list), separator), item) != 0;
}

std::set<std::string> folders_of(const Cgroup& group) {
  std::set<std::string> folders{group.memory, group.cpuset};
  folders.erase("");
  return folders;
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
    const bool is_it = controller.empty()
                           ? mount.type == "cgroup2"
                           : mount.type == "cgroup" && lists(mount.options, ',', controller);
    if (is_it && path->starts_with(root) && (folder.empty() || mount.path.starts_with("/sys/"))) {
      folder = fmt::format("{}{}", mount.path, *path == "/" ? "" : path->substr(root.size()));
    }
  }
  return folder;
}

std::uint64_t number_in(const std::string& file, std::string_view key = "") {
  const std::string text = os::read_or_empty(file);
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(key))
      return parse_integer<std::uint64_t>(line.substr(key.size())).value_or(0);
  }
  return 0;
}

void prepare_version_2(Cgroup& parent, bool is_delegated) {
  const std::string folder = parent.memory;
  const std::string offered = os::read_or_empty(folder + "/cgroup.controllers");
  const std::vector<pid_t> residents = parent.processes();
  if (lists(offered, ' ', "memory") && (is_delegated || residents == std::vector{getpid()})) {
    const std::string home = parent.child(kDaemonGroup).memory;
    mkdir(home.c_str(), 0755);
    for (const pid_t pid : residents)
      static_cast<void>(os::write_file(home + "/cgroup.procs", std::to_string(pid)));
  }
  const auto enable = [&](const std::string& controller) {
    return lists(offered, ' ', controller) &&
           os::write_file(folder + "/cgroup.subtree_control", "+" + controller);
  };
  if (!enable("memory")) parent.memory.clear();
  if (parent.memory.empty() || !enable("cpuset")) parent.cpuset.clear();
}

}  // namespace

Cgroup Cgroup::child(const std::string& name) const {
  const auto below = [&](const std::string& folder) {
    return folder.empty() ? "" : folder + "/" + name;
  };
  return {below(memory), below(cpuset), is_version_2, below(freezer)};
}

Result<void> Cgroup::create(std::uint64_t memory_mib, const os::Cpus& cpus) const {
  for (const std::string& folder : folders_of(*this)) {
    if (mkdir(folder.c_str(), 0755) != 0 && errno != EEXIST)
      return fail(system_error("cannot create " + folder));
  }
  if (!memory.empty() && memory_mib != 0) {
    const std::string bytes = std::to_string(memory_mib * kMiB);
    auto limited =
        os::write_file(memory + (is_version_2 ? "/memory.max" : "/memory.limit_in_bytes"), bytes);
    if (!limited) return limited;
    // Swap is limited too, or the job would only thrash. These files are absent where swap is not
    // accounted for.
    static_cast<void>(is_version_2
                          ? os::write_file(memory + "/memory.swap.max", "0")
                          : os::write_file(memory + "/memory.memsw.limit_in_bytes", bytes)
                                .or_else([&](const Error&) {
                                  return os::write_file(memory + "/memory.swappiness", "0");
                                }));
  }
  if (cpuset.empty() || cpus.empty()) return {};
  auto pinned = os::write_file(cpuset + "/cpuset.cpus", fold_numbers(cpus));
  if (!pinned || is_version_2) return pinned;
  return os::write_file(cpuset + "/cpuset.mems", os::read_or_empty(cpuset + "/../cpuset.mems"));
}

Result<void> Cgroup::enter() const {
  for (const std::string& folder : folders_of(*this)) {
    // Moving a thread, unlike a process, takes no lock on the whole machine.
    auto entered = os::write_file(folder + (is_version_2 ? "/cgroup.procs" : "/tasks"), "0");
    if (!entered) return entered;
  }
  return {};
}

std::vector<pid_t> Cgroup::processes() const {
  std::vector<pid_t> pids;
  const std::string& folder = memory.empty() ? cpuset : memory;
  const std::string text = folder.empty() ? "" : os::read_or_empty(folder + "/cgroup.procs");
  for (const std::string_view word : words(text)) {
    // A process of another PID namespace is listed as 0.
    if (const auto pid = parse_integer<pid_t>(word); pid > 0) pids.push_back(*pid);
  }
  return pids;
}

void Cgroup::kill_all() const {
  if (is_version_2 && !memory.empty())
    static_cast<void>(os::write_file(memory + "/cgroup.kill", "1"));
}

bool Cgroup::freeze() const {
  if (is_version_2) return !memory.empty() && os::write_file(memory + "/cgroup.freeze", "1");
  return !freezer.empty() && (mkdir(freezer.c_str(), 0755) == 0 || errno == EEXIST) &&
         os::write_file(freezer + "/freezer.state", "FROZEN");
}

bool Cgroup::thaw() const {
  const std::string& folder = is_version_2 ? memory : freezer;
  const std::string file = folder + (is_version_2 ? "/cgroup.freeze" : "/freezer.state");
  const std::string_view thawed = is_version_2 ? "0" : "THAWED";
  const auto is_thawed = [&] {
    const std::string state = folder.empty() ? "" : os::read_or_empty(file);
    return state.empty() || trim(state) == thawed;
  };
  return is_thawed() || (os::write_file(file, thawed) && is_thawed());
}

bool Cgroup::hold_frozen(const std::vector<pid_t>& pids) const {
  if (is_version_2) return number_in(memory + "/cgroup.events", "frozen ") != 0;
  const std::vector<pid_t> listed = Cgroup{freezer}.processes();
  const std::set<pid_t> inside(listed.begin(), listed.end());
  bool were_all_inside = true;
  for (const pid_t pid : pids) {
    if (inside.contains(pid) ||
        os::status_of(pid).value_or(os::ProcessStatus{.state = 'Z'}).state == 'Z')
      continue;
    static_cast<void>(os::write_file(freezer + "/cgroup.procs", std::to_string(pid)));
    were_all_inside = false;
  }
  return were_all_inside && trim(os::read_or_empty(freezer + "/freezer.state")) == "FROZEN";
}

std::uint64_t Cgroup::peak_memory_bytes() const {
  return memory.empty()
             ? 0
             : number_in(memory + (is_version_2 ? "/memory.peak" : "/memory.max_usage_in_bytes"));
}

bool Cgroup::has_run_out_of_memory() const {
  return !memory.empty() &&
         number_in(memory + (is_version_2 ? "/memory.events" : "/memory.oom_control"),
                   "oom_kill ") != 0;
}

void Cgroup::remove() const {
  for (const std::string& folder : folders_of(*this)) rmdir(folder.c_str());
  if (!freezer.empty()) rmdir(freezer.c_str());
}

Cgroup find_cgroup(std::string_view mounts, std::string_view own_groups,
                   const std::string& delegated) {
  Cgroup found{group_folder("memory", mounts, own_groups, delegated),
               group_folder("cpuset", mounts, own_groups, "")};
  found.freezer = group_folder("freezer", mounts, own_groups, "");
  if (!found.memory.empty()) return found;
  std::string folder = group_folder("", mounts, own_groups, delegated);
  if (base_name(folder) == kDaemonGroup)
    folder.resize(folder_of(folder).size());  // We have been here before.
  return {folder, folder, /*is_version_2=*/true};
}

Cgroup prepare_cgroup(Cgroup parent, bool is_delegated) {
  if (parent.is_version_2 && !parent.memory.empty()) prepare_version_2(parent, is_delegated);
  for (std::string* folder : {&parent.memory, &parent.cpuset}) {
    const std::string probe = fmt::format("{}/muster-probe-{}", *folder, os::random_hex(8));
    if (!folder->empty() && (mkdir(probe.c_str(), 0755) != 0 || rmdir(probe.c_str()) != 0))
      folder->clear();
  }
  return parent;
}

}  // namespace muster::agent
