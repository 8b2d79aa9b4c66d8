#include "os/process_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "os/files.h"

namespace muster::os {
namespace {

std::vector<pid_t> ids_in(const std::string& directory) {
  std::vector<pid_t> ids;
  for (const std::string& name : list_directory(directory)) {
    if (const auto id = parse_integer<pid_t>(name)) ids.push_back(*id);
  }
  return ids;
}

}  // namespace

std::optional<ProcessStatus> status_of(pid_t pid) {
  // Positions among the fields that follow the name, which may itself hold spaces and brackets.
  enum : std::size_t { kState, kParent, kGroup, kUser = 11, kSystem, kReapedUser, kReapedSystem };
  const std::string line = read_or_empty(fmt::format("/proc/{}/stat", pid));
  const std::size_t name_start = line.find('(') + 1;
  const std::size_t name_end = line.rfind(')');
  if (name_end == std::string::npos) return std::nullopt;
  const auto fields = words(std::string_view(line).substr(name_end + 1));
  if (fields.size() <= kReapedSystem) return std::nullopt;
  const auto ticks = [&](std::size_t at) {
    return parse_integer<std::uint64_t>(fields[at]).value_or(0);
  };
  return ProcessStatus{
      .name = line.substr(name_start, name_end - name_start),
      .state = fields[kState][0],
      .parent = parse_integer<pid_t>(fields[kParent]).value_or(0),
      .group = parse_integer<pid_t>(fields[kGroup]).value_or(0),
      .cpu_ticks = ticks(kUser) + ticks(kSystem),
      .reaped_cpu_ticks = ticks(kReapedUser) + ticks(kReapedSystem),
  };
}

std::vector<pid_t> all_processes() { return ids_in("/proc"); }

std::vector<pid_t> processes_with(std::string_view entry) {
  std::vector<pid_t> found = all_processes();
  std::erase_if(found, [&](pid_t pid) {
    return !contains(read_or_empty(fmt::format("/proc/{}/environ", pid)), entry);
  });
  return found;
}

std::vector<pid_t> threads_of(pid_t pid) { return ids_in(fmt::format("/proc/{}/task", pid)); }

ProcessTable::ProcessTable() {
  for (const pid_t pid : all_processes()) {
    if (const auto status = status_of(pid)) children_.emplace(status->parent, pid);
  }
}

std::vector<pid_t> ProcessTable::descendants_of(pid_t ancestor) const {
  std::vector<pid_t> family{ancestor};
  // The table is not read at one instant, so a reused id could make a cycle: hence the bound.
  for (std::size_t i = 0; i < family.size() && i <= children_.size(); ++i) {
    const auto [first, last] = children_.equal_range(family[i]);
    std::for_each(first, last, [&](const auto& link) { family.push_back(link.second); });
  }
  family.erase(family.begin());
  return family;
}

}  // namespace muster::os
