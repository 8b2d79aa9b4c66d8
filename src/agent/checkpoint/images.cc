#include "agent/checkpoint/images.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "os/files.h"

namespace muster::agent::checkpoint {
namespace {

constexpr const char* kImagePrefix = "image.";

}  // namespace

Result<void> Images::claim() const {
  if (auto made = os::make_directories(folder_, 0700); !made) return made;
  struct stat status {};
  if (lstat(folder_.c_str(), &status) != 0) return fail(system_error("cannot use " + folder_));
  if (S_ISDIR(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & 022) == 0)
    return {};
  return fail({.cause = folder_ + " is not a folder that only the job's owner can write to"});
}

Result<std::optional<std::string>> Images::latest() const {
  const std::string link = folder_ + "/latest";
  errno = 0;
  const std::string name = os::read_link(link);
  if (!name.empty()) return fmt::format("{}/{}", folder_, base_name(name));
  if (errno == ENOENT) return std::nullopt;
  return fail(system_error("cannot read " + link));
}

Result<std::string> Images::begin() const {
  return os::make_private_directory(fmt::format("{}/{}", folder_, kImagePrefix));
}

Result<void> Images::commit(const std::string& image) const {
  const auto folder = os::open_file(folder_, O_RDONLY | O_DIRECTORY);
  if (!folder) return fail(folder.error());
  // Syncing the file system also covers what the job has written there and closed.
  const std::string draft = folder_ + "/latest.new";
  unlink(draft.c_str());
  if (syncfs(folder->get()) != 0 ||
      symlink(std::string(base_name(image)).c_str(), draft.c_str()) != 0 ||
      rename(draft.c_str(), (folder_ + "/latest").c_str()) != 0 || fsync(folder->get()) != 0)
    return fail(system_error("cannot write " + image));
  return {};
}

void Images::prune() const {
  const auto kept = latest();
  if (!kept) return;
  for (const std::string& name : os::list_directory(folder_)) {
    const std::string path = fmt::format("{}/{}", folder_, name);
    if (name.starts_with(kImagePrefix) && path != *kept) os::remove_tree(path);
  }
}

}  // namespace muster::agent::checkpoint
