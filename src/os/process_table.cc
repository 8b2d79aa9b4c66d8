#include "os/process_table.h"

#include <fmt/core.h>
#include <unistd.h>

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

/// What follows `start` in the first entry that begins with it.
std::string_view entry_in(std::string_view text, char separator, std::string_view start) {
  for (std::size_t at = text.find(start); at != text.npos; at = text.find(start, at + 1)) {
    if (at == 0 || text[at - 1] == separator)
      return cut(text.substr(at + start.size()), separator).first;
  }
  return "";
}

}  // namespace

std::optional<ProcessStatus> status_of(pid_t pid) {
  // Positions among the fields that follow the name, which may itself hold spaces and brackets.
  enum : std::size_t { kState, kParent, kGroup, kTerminal = 4, kFlags = 6, kMajorFaults = 9 };
  enum : std::size_t { kUser = 11, kSystem, kReapedUser, kReapedSystem };
  enum : std::size_t { kStart = 19, kResident = 21, kLastCpu = 36 };
  constexpr std::uint64_t kForkedWithoutExec = 0x40;
  const std::string line = proc_file(pid, "stat");
  const std::size_t name_start = line.find('(') + 1;
  const std::size_t name_end = line.rfind(')');
  if (name_end == std::string::npos) return std::nullopt;
  const auto fields = words(std::string_view(line).substr(name_end + 1));
  if (fields.size() <= kLastCpu) return std::nullopt;
  const auto count = [&](std::size_t at) {
    return parse_integer<std::uint64_t>(fields[at]).value_or(0);
  };
  return ProcessStatus{
      .name = line.substr(name_start, name_end - name_start),
      .state = fields[kState][0],
      .parent = parse_integer<pid_t>(fields[kParent]).value_or(0),
      .group = parse_integer<pid_t>(fields[kGroup]).value_or(0),
      .cpu_ticks = count(kUser) + count(kSystem),
      .reaped_cpu_ticks = count(kReapedUser) + count(kReapedSystem),
      .system_ticks = count(kSystem) + count(kReapedSystem),
      .major_faults = count(kMajorFaults),
      .resident_pages = count(kResident),
      .start_ticks = count(kStart),
      .last_cpu = static_cast<std::uint32_t>(count(kLastCpu)),
      .has_terminal = count(kTerminal) != 0,
      .is_forked_copy = (count(kFlags) & kForkedWithoutExec) != 0,
  };
}

std::optional<SystemCall> system_call_of(pid_t thread) {
  const std::string line = proc_file(thread, "syscall");
  const auto fields = words(line);
  const auto number = fields.size() >= 3 ? parse_integer<long>(fields[0]) : std::nullopt;
  if (!number) return std::nullopt;
  const auto address = [&](std::size_t at) {
    return parse_integer<std::uint64_t>(cut(fields[at], 'x').second, 16).value_or(0);
  };
  return SystemCall{*number, address(1), address(fields.size() - 2), address(fields.size() - 1)};
}

Duration duration_of_ticks(std::uint64_t ticks) {
  return Duration(static_cast<std::int64_t>(ticks) * 1000 / sysconf(_SC_CLK_TCK));
}

std::string proc_file(pid_t pid, std::string_view name) {
  return read_or_empty(fmt::format("/proc/{}/{}", pid, name));
}

std::string_view word_after(std::string_view lines, std::string_view label) {
  const std::string_view rest = trim(entry_in(lines, '\n', label));
  return rest.substr(0, rest.find_first_of(" \t"));
}

std::uint64_t count_in(std::string_view lines, std::string_view label) {
  return parse_integer<std::uint64_t>(word_after(lines, label)).value_or(0);
}

std::string_view variable_in(std::string_view environment, std::string_view name) {
  return entry_in(environment, '\0', fmt::format("{}=", name));
}

std::vector<pid_t> all_processes() { return ids_in("/proc"); }

std::vector<pid_t> processes_with(std::string_view entry) {
  std::vector<pid_t> found = all_processes();
  std::erase_if(found, [&](pid_t pid) { return !contains(proc_file(pid, "environ"), entry); });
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
