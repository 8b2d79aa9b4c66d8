#include "shepherd/memory_kills.h"

#include <fmt/core.h>

#include "os/files.h"
#include "os/process_table.h"

namespace muster::shepherd {
namespace {

constexpr Duration kSamplePeriod = 15s;

std::uint64_t kill_count_in(const std::string& path) {
  return os::count_in(os::read_or_empty(path), "oom_kill ");
}

}  // namespace

MemoryKills::MemoryKills(os::EventLoop& loop) {
  older_ = newer_ = read();
  sampling_ = loop.every(kSamplePeriod, [this] { older_ = std::exchange(newer_, read()); });
}

MemoryKills::Counts MemoryKills::read() const {
  return {kill_count_in(group_.events_file()), kill_count_in("/proc/vmstat")};
}

std::string MemoryKills::recent_evidence() const {
  const Counts now = read();
  if (now.in_cgroup > older_.in_cgroup) {
    const auto limit = group_.limit_bytes();
    return fmt::format("oom_kill in {} rose to {}{}", group_.events_file(), now.in_cgroup,
                       limit ? fmt::format("; the limit is {}", format_bytes(*limit)) : "");
  }
  // The rank may have been put in a cgroup other than ours.
  if (now.on_host > older_.on_host) {
    return fmt::format("oom_kill in /proc/vmstat rose to {}", now.on_host);
  }
  return "";
}

}  // namespace muster::shepherd
