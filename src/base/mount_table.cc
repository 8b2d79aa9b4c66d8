#include "base/mount_table.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace muster {
namespace {

/// The kernel writes a space as \040.
std::string unescaped(std::string_view path) {
  std::string plain;
  for (std::size_t i = 0; i < path.size(); ++i) {
    const auto code =
        path[i] == '\\' ? parse_integer<std::uint8_t>(path.substr(i + 1, 3), 8) : std::nullopt;
    plain += code ? static_cast<char>(*code) : path[i];
    if (code) i += 3;
  }
  return plain;
}

bool is_among(std::string_view type, std::string_view types) {
  return std::ranges::count(words(types), type) != 0;
}

}  // namespace

bool Mounted::is_network() const {
  return is_among(type,
                  "nfs nfs4 lustre gpfs beegfs ceph cifs smb3 panfs wekafs pvfs2 gfs2 ocfs2 "
                  "fuse.glusterfs fuse.ceph-fuse");
}

bool Mounted::is_local_disk() const {
  return is_among(type, "ext2 ext3 ext4 xfs btrfs zfs f2fs") || (type == "tmpfs" && path == "/tmp");
}

std::vector<Mounted> parse_mounts(std::string_view mountinfo) {
  std::map<std::string, Mounted> by_path;
  for (const std::string_view line : split(mountinfo, '\n')) {
    const auto fields = words(line);
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 2) continue;
    const std::string path = unescaped(fields[4]);
    by_path[path] = {.device = std::string(fields[2]),
                     .root = unescaped(fields[3]),
                     .path = path,
                     .type = std::string(dash[1]),
                     .options = std::string(fields.back()),
                     .is_writable = fields[5].starts_with("rw")};
  }
  std::vector<Mounted> mounts;
  mounts.reserve(by_path.size());
  for (auto& [path, mount] : by_path) mounts.push_back(std::move(mount));
  return mounts;
}

}  // namespace muster
