#include "shepherd/memory_kills.h"

#include <fmt/core.h>

#include <algorithm>

#include "os/files.h"

namespace muster::shepherd {
namespace {

constexpr Duration kSamplePeriod = 15s;
constexpr std::uint64_t kNoLimit = 1ULL << 60;  // Version 1 writes "none" as a huge number.

std::uint64_t kill_count_in(const std::string& path) {
  const std::string text = os::read_or_empty(path);
  for (const std::string_view line : split(text, '\n')) {
    const auto [name, value] = cut(line, ' ');
    if (name == "oom_kill") return parse_integer<std::uint64_t>(value).value_or(0);
  }
  return 0;
}

}  // namespace

MemoryKills::MemoryKills(os::EventLoop& loop) {
  const std::string groups = os::read_or_empty("/proc/self/cgroup");
  for (const std::string_view line : split(groups, '\n')) {
    const auto [controllers, path] = cut(cut(line, ':').second, ':');
    if (std::ranges::count(split(controllers, ','), "memory") != 0) {
      events_file_ = fmt::format("/sys/fs/cgroup/memory{}/memory.oom_control", path);
      limit_file_ = fmt::format("/sys/fs/cgroup/memory{}/memory.limit_in_bytes", path);
      break;
    }
    if (line.starts_with("0::")) {
      events_file_ = fmt::format("/sys/fs/cgroup{}/memory.events", path);
      limit_file_ = fmt::format("/sys/fs/cgroup{}/memory.max", path);
    }
  }
  older_ = newer_ = read();
  sampling_ = loop.every(kSamplePeriod, [this] { older_ = std::exchange(newer_, read()); });
}

MemoryKills::Counts MemoryKills::read() const {
  return {kill_count_in(events_file_), kill_count_in("/proc/vmstat")};
}

std::string MemoryKills::recent_evidence() const {
  const Counts now = read();
  if (now.in_cgroup > older_.in_cgroup) {
    const auto limit = parse_integer<std::uint64_t>(trim(os::read_or_empty(limit_file_)));
    return fmt::format("oom_kill in {} rose to {}{}", events_file_, now.in_cgroup,
                       limit.value_or(kNoLimit) < kNoLimit
                           ? fmt::format("; the limit there is {}", format_bytes(*limit))
                           : "");
  }
  // The rank may have been put in a cgroup other than ours.
  if (now.on_host > older_.on_host) {
    return fmt::format("oom_kill in /proc/vmstat rose to {}", now.on_host);
  }
  return "";
}

}  // namespace muster::shepherd
