#include "shepherd/memory_group.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "os/files.h"

namespace muster::shepherd {

MemoryGroup::MemoryGroup(std::string_view own_groups, const std::string& root) {
  // Where a host has both versions, memory belongs to version 1 if that lists it.
  for (const std::string_view line : split(own_groups, '\n')) {
    const auto [controllers, path] = cut(cut(line, ':').second, ':');
    is_version_1_ = std::ranges::count(split(controllers, ','), "memory") != 0;
    if (is_version_1_ || line.starts_with("0::")) path_ = path == "/" ? "" : path;
    if (is_version_1_) break;
  }
  top_ = is_version_1_ ? root + "/memory" : root;
}

MemoryGroup MemoryGroup::own() { return MemoryGroup(os::read_or_empty("/proc/self/cgroup")); }

std::string MemoryGroup::events_file() const {
  return top_ + path_ + (is_version_1_ ? "/memory.oom_control" : "/memory.events");
}

bool MemoryGroup::is_within_own_limit() const {
  const auto number_in = [&](std::string_view file) {
    return parse_integer<std::uint64_t>(
        trim(os::read_or_empty(fmt::format("{}{}/{}", top_, path_, file))));
  };
  const auto limit = limit_bytes();
  if (!limit || number_in(is_version_1_ ? "memory.limit_in_bytes" : "memory.max") != limit)
    return false;
  // A group above, with the same limit, may be the one that was reached.
  if (MemoryGroup above = *this;
      !(above.path_ = folder_of(path_)).empty() && above.limit_bytes() == limit)
    return false;
  // Version 1 cannot tell a limit that the page cache has reached from one that was outgrown.
  constexpr std::uint64_t kLargestCharge = 2 * kMiB;
  if (is_version_1_)
    return number_in("memory.max_usage_in_bytes").value_or(*limit) + kLargestCharge < *limit;
  return contains(os::read_or_empty(events_file()), "\noom 0\n");
}

std::optional<std::uint64_t> MemoryGroup::limit_bytes() const {
  constexpr std::uint64_t kNoLimit = 1ULL << 60;  // Version 1 writes "none" as a huge number.
  std::uint64_t least = kNoLimit;
  for (std::string_view path = path_;; path = folder_of(path)) {
    const std::string limit = os::read_or_empty(
        fmt::format("{}{}/{}", top_, path, is_version_1_ ? "memory.limit_in_bytes" : "memory.max"));
    least = std::min(least, parse_integer<std::uint64_t>(trim(limit)).value_or(least));
    if (!contains(path, "/")) break;
  }
  return least < kNoLimit ? std::optional(least) : std::nullopt;
}

}  // namespace muster::shepherd
