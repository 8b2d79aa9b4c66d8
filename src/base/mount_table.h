#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace muster {

/// A line of /proc/self/mountinfo.
struct Mounted {
  std::string device;
  std::string root;  ///< The folder of the file system that shows at `path`.
  std::string path;
  std::string type;
  std::string source;   ///< Such as "server:/export".
  std::string options;  ///< The file system's own, with commas between.
  bool is_writable = false;

  bool has_option(std::string_view option) const;
  bool is_network() const;
  bool is_local_disk() const;
};

/// In order of path. Where several are at one path, only the one on top.
std::vector<Mounted> parse_mounts(std::string_view mountinfo);

/// What /etc/fstab lists. Each has only its source, path, type and options.
std::vector<Mounted> parse_fstab(std::string_view fstab);

}  // namespace muster
