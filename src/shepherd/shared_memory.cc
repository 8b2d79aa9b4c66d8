#include "shepherd/shared_memory.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "os/files.h"
#include "os/process_table.h"

namespace muster::shepherd {
namespace {

constexpr const char* kFolder = "/dev/shm/";

/// No MPI library can set up even two ranks in less.
constexpr std::uint64_t kLeastFreeBytes = 2 * kMiB;

bool is_of_a_library(std::string_view name) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"mpich_", "Intel_MPI_", "vader_segment.", "sm_segment.", "osc_sm.", "osc_rdma.", "ucx_shm_",
       "psm_shm.", "psm2_shm.", "psm3_shm.", "sem.psm", "open_mpi.", "ib_shmem-", "ib_pool-"});
  return starts_with_any(name, kPrefixes);
}

/// Files are told apart by device and inode, for a container's /dev/shm has the same path as ours.
dev_t our_device() {
  struct stat status {};
  return stat(kFolder, &status) == 0 ? status.st_dev : 0;
}

void add_mapped(pid_t process, dev_t device, std::set<ino_t>& inodes) {
  const std::string device_text = fmt::format(" {:02x}:{:02x} ", major(device), minor(device));
  const std::string maps = os::proc_file(process, "maps");
  for (std::size_t at = 0; (at = maps.find(device_text, at)) != std::string::npos;) {
    at += device_text.size();
    inodes.insert(
        parse_integer<ino_t>(cut(std::string_view(maps).substr(at), ' ').first).value_or(0));
  }
}

void add_open(pid_t process, dev_t device, std::set<ino_t>& inodes) {
  const std::string folder = fmt::format("/proc/{}/fd/", process);
  for (const std::string& fd : os::list_directory(folder)) {
    // The link is read first, because stat could hang on a file of any other mount.
    struct stat status {};
    if (os::read_link(folder + fd).starts_with(kFolder) &&
        stat((folder + fd).c_str(), &status) == 0 && status.st_dev == device) {
      inodes.insert(status.st_ino);
    }
  }
}

}  // namespace

bool shared_memory_is_full() {
  struct statvfs space {};
  if (statvfs(kFolder, &space) != 0) return false;
  // A tmpfs with no limit has totals of zero.
  return (space.f_blocks != 0 && space.f_bavail * space.f_frsize < kLeastFreeBytes) ||
         (space.f_files != 0 && space.f_favail == 0);
}

SharedMemoryFiles::SharedMemoryFiles() {
  const Strings names = os::list_directory(kFolder);
  there_before_.insert(names.begin(), names.end());
}

void SharedMemoryFiles::note_mapped_by(std::span<const pid_t> processes) {
  const dev_t device = our_device();
  for (const pid_t process : processes) add_mapped(process, device, mapped_);
}

void SharedMemoryFiles::remove_abandoned() const {
  std::map<std::string, ino_t> suspects;
  for (const std::string& name : os::list_directory(kFolder)) {
    struct stat status {};
    if (!there_before_.contains(name) && lstat((kFolder + name).c_str(), &status) == 0 &&
        S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
        (is_of_a_library(name) || mapped_.contains(status.st_ino))) {
      suspects[kFolder + name] = status.st_ino;
    }
  }
  if (suspects.empty()) return;

  std::set<ino_t> in_use;
  const dev_t device = our_device();
  for (const pid_t process : os::all_processes()) {
    // The order matters, since a library opens a file, maps it, and then closes it.
    add_open(process, device, in_use);
    add_mapped(process, device, in_use);
  }
  for (const auto& [path, inode] : suspects) {
    if (!in_use.contains(inode)) unlink(path.c_str());
  }
}

}  // namespace muster::shepherd
