#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace muster::shepherd {

/// The cgroup that accounts for a process's memory.
class MemoryGroup {
 public:
  /// `own_groups` is the text of /proc/self/cgroup.
  explicit MemoryGroup(std::string_view own_groups, const std::string& root = "/sys/fs/cgroup");

  static MemoryGroup own();

  /// The file that counts its kills for memory.
  std::string events_file() const;

  /// Whether it has a limit of its own, and has never needed more than that.
  bool is_within_own_limit() const;

  /// The least of its own limit and those of the groups above it, which bind it too.
  std::optional<std::uint64_t> limit_bytes() const;

 private:
  std::string top_;
  std::string path_;
  bool is_version_1_ = false;
};

}  // namespace muster::shepherd
