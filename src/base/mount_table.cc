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

bool Mounted::has_option(std::string_view option) const {
  return std::ranges::count(split(options, ','), option) != 0;
}

bool Mounted::is_network() const {
  return is_among(type,
                  "nfs nfs4 lustre gpfs beegfs ceph cifs smb3 panfs wekafs pvfs2 gfs2 ocfs2 "
                  "glusterfs fuse.glusterfs fuse.ceph fuse.ceph-fuse");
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
                     .source = fields.end() - dash > 2 ? unescaped(dash[2]) : "",
                     .options = std::string(fields.back()),
                     .is_writable = fields[5].starts_with("rw")};
  }
  std::vector<Mounted> mounts;
  mounts.reserve(by_path.size());
  for (auto& [path, mount] : by_path) mounts.push_back(std::move(mount));
  return mounts;
}

std::vector<Mounted> parse_fstab(std::string_view fstab) {
  std::vector<Mounted> listed;
  for (const std::string_view line : split(fstab, '\n')) {
    const auto fields = words(line);
    if (fields.size() < 3 || fields[0].starts_with('#') || !fields[1].starts_with('/')) continue;
    std::string path = unescaped(fields[1]);
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    listed.push_back({.path = std::move(path),
                      .type = std::string(fields[2]),
                      .source = unescaped(fields[0]),
                      .options = std::string(fields.size() > 3 ? fields[3] : "")});
  }
  return listed;
}

}  // namespace muster
