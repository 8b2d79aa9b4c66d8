#include "os/scratch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "os/files.h"

namespace muster::os {
namespace {

constexpr std::string_view kScratchPrefix = "muster.";
constexpr std::size_t kMostAtOnce = 100;

/// Made once the lock is held, so a folder that is being set up is never taken for abandoned.
constexpr const char* kLockedMark = ".locked";

Fd open_folder(const std::string& path) {
  return open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW).value_or(Fd());
}

}  // namespace

Scratch::Scratch() {
  auto made = make_private_directory("/dev/shm/" + std::string(kScratchPrefix));
  if (!made) made = make_private_directory("/tmp/" + std::string(kScratchPrefix));
  if (!made) return;
  path_ = std::move(*made);
  lock_ = open_folder(path_);
  if (flock(lock_.get(), LOCK_EX) == 0) mknodat(lock_.get(), kLockedMark, S_IFREG | 0600, 0);
}

void Scratch::remove() {
  if (!path_.empty()) remove_tree(std::exchange(path_, ""));
  lock_.close();
}

Strings abandoned_scratch(uid_t user) {
  Strings found;
  for (const std::string& name : list_directory("/dev/shm")) {
    if (found.size() == kMostAtOnce) break;
    const std::string path = "/dev/shm/" + name;
    const Fd folder = name.starts_with(kScratchPrefix) ? open_folder(path) : Fd();
    struct stat status {};
    if (folder && fstat(folder.get(), &status) == 0 && status.st_uid == user &&
        faccessat(folder.get(), kLockedMark, F_OK, AT_SYMLINK_NOFOLLOW) == 0 &&
        flock(folder.get(), LOCK_SH | LOCK_NB) == 0) {
      found.push_back(path);
    }
  }
  return found;
}

void remove_abandoned_scratch() {
  for (const std::string& path : abandoned_scratch(geteuid())) remove_tree(path);
}

}  // namespace muster::os
