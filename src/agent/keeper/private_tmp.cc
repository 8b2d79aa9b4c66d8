#include "agent/keeper/private_tmp.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/files.h"

namespace muster::agent {
namespace {

struct PrivateFolder {
  std::string mount_point;
  std::string outer;

  std::string inner() const { return outer + "/files"; }
};

std::vector<PrivateFolder> private_folders(const Assignment& assignment) {
  if (!assignment.start.settings.has_private_tmp) return {};
  const std::string name =
      fmt::format("muster-job-{}-{}", number(assignment.start.id.job), assignment.token);
  return {{"/tmp", "/tmp/" + name}, {"/dev/shm", "/dev/shm/" + name}};
}

}  // namespace

Result<void> make_private_tmp(const Assignment& assignment) {
  for (const PrivateFolder& folder : private_folders(assignment)) {
    if (auto claimed = os::claim_directory(folder.outer); !claimed) return claimed;
    if (mkdir(folder.inner().c_str(), 0700) != 0 || chmod(folder.inner().c_str(), 01777) != 0)
      return fail(system_error("cannot create " + folder.inner()));
  }
  return {};
}

Result<void> enter_private_tmp(const Assignment& assignment) {
  const std::vector<PrivateFolder> folders = private_folders(assignment);
  if (folders.empty()) return {};
  // What the node mounts later still shows here, and nothing of ours shows there.
  if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0)
    return fail(system_error("cannot give a job mounts of its own"));
  for (const PrivateFolder& folder : folders) {
    if (mount(folder.inner().c_str(), folder.mount_point.c_str(), nullptr, MS_BIND, nullptr) != 0)
      return fail(system_error("cannot mount a private " + folder.mount_point));
  }
  return {};
}

Strings leftover_private_tmp(const Assignment& assignment) {
  Strings paths;
  for (const PrivateFolder& folder : private_folders(assignment)) {
    // Only what we made: where mkdir failed, the name may be another's.
    if (struct stat found{}; lstat(folder.outer.c_str(), &found) == 0 && found.st_uid == 0)
      paths.push_back(folder.outer);
  }
  return paths;
}

}  // namespace muster::agent
