#pragma once

#include <sys/types.h>

#include <set>
#include <span>
#include <string>

namespace muster::shepherd {

bool shared_memory_is_full();

/// Removes the files that killed ranks leave in /dev/shm. A file goes only if it is our user's, is
/// newer than this object, is used by no process, and either bears an MPI library's name or was
/// mapped by a process that we killed. Data that a job merely copied there stays.
class SharedMemoryFiles {
 public:
  SharedMemoryFiles();

  /// Call before killing `processes`.
  void note_mapped_by(std::span<const pid_t> processes);

  /// Call when they have ended.
  void remove_abandoned() const;

 private:
  std::set<std::string> there_before_;
  std::set<ino_t> mapped_;
};

}  // namespace muster::shepherd
