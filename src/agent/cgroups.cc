#include "agent/cgroups.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/host_list.h"
#include "os/files.h"
#include "os/process_table.h"

namespace muster::agent {
namespace {

std::set<std::string> folders_of(const Cgroup& group) {
  std::set<std::string> folders{group.memory, group.cpuset, group.pids, group.devices};
  folders.erase("");
  return folders;
}

std::uint64_t number_in(const std::string& file, std::string_view key = "") {
  return os::count_in(os::read_or_empty(file), key);
}

Result<void> limit_memory(const Cgroup& group, std::uint64_t mib) {
  const std::string bytes = std::to_string(mib * kMiB);
  const auto set = [&](const char* file, std::string_view value) {
    return os::write_file(fmt::format("{}/memory.{}", group.memory, file), value);
  };
  auto limited = set(group.is_version_2 ? "max" : "limit_in_bytes", bytes);
  // Swap is limited too, or the job would only thrash. Those files are absent where swap is not
  // accounted for. And when the node is short, other jobs give up their cache before this one.
  if (group.is_version_2) {
    static_cast<void>(set("swap.max", "0"));
    static_cast<void>(set("low", bytes));
  } else if (!set("memsw.limit_in_bytes", bytes)) {
    static_cast<void>(set("swappiness", "0"));
  }
  return limited;
}

}  // namespace

Cgroup Cgroup::child(const std::string& name) const {
  const auto below = [&](const std::string& folder) {
    return folder.empty() ? "" : folder + "/" + name;
  };
  return {below(memory), below(cpuset), is_version_2, below(freezer), below(pids), below(devices)};
}

Result<void> Cgroup::create(const Limits& limits) const {
  for (const std::string& folder : folders_of(*this)) {
    if (mkdir(folder.c_str(), 0755) != 0 && errno != EEXIST)
      return fail(system_error("cannot create " + folder));
  }
  if (!memory.empty() && limits.memory_mib != 0) {
    if (auto limited = limit_memory(*this, limits.memory_mib); !limited) return limited;
  }
  if (!pids.empty() && limits.processes != 0) {
    auto limited = os::write_file(pids + "/pids.max", std::to_string(limits.processes));
    if (!limited) return limited;
  }
  if (cpuset.empty() || limits.cpus.empty()) return {};
  auto pinned = os::write_file(cpuset + "/cpuset.cpus", fold_numbers(limits.cpus));
  if (!pinned || is_version_2) return pinned;
  return os::write_file(cpuset + "/cpuset.mems", os::read_or_empty(cpuset + "/../cpuset.mems"));
}

Result<void> Cgroup::enter(pid_t pid) const {
  for (const std::string& folder : folders_of(*this)) {
    // Moving a thread, unlike a process, takes no lock on the whole machine.
    auto entered = os::write_file(folder + (is_version_2 || pid != 0 ? "/cgroup.procs" : "/tasks"),
                                  std::to_string(pid));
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

MemoryCounts Cgroup::memory_counts() const {
  if (memory.empty()) return {};
  const std::string stat = os::read_or_empty(memory + "/memory.stat");
  if (!is_version_2) {
    return {os::count_in(stat, "total_rss ") + os::count_in(stat, "total_shmem "),
            number_in(memory + "/memory.max_usage_in_bytes"),
            number_in(memory + "/memory.oom_control", "oom_kill ")};
  }
  const std::string events = os::read_or_empty(memory + "/memory.events");
  return {os::count_in(stat, "anon ") + os::count_in(stat, "shmem "),
          number_in(memory + "/memory.peak"), os::count_in(events, "oom_kill "),
          os::count_in(events, "oom ") != 0};
}

os::Fd Cgroup::watch_for_shortage() const {
  if (is_version_2 || memory.empty()) return {};
  os::Fd event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  const auto watched =
      os::open_file(memory + "/memory.oom_control", O_RDONLY).and_then([&](const os::Fd& control) {
        return os::write_file(memory + "/cgroup.event_control",
                              fmt::format("{} {}", event.get(), control.get()));
      });
  return watched ? std::move(event) : os::Fd();
}

bool Cgroup::has_reached_process_limit() const {
  return !pids.empty() && number_in(pids + "/pids.events", "max ") != 0;
}

void Cgroup::remove() const {
  for (const std::string& folder : folders_of(*this)) rmdir(folder.c_str());
  if (!freezer.empty()) rmdir(freezer.c_str());
}

}  // namespace muster::agent
