#pragma once

#include <sys/types.h>

#include "agent/attempt_file.h"

namespace muster::agent {

/// An attempt that a keeper of release 0.1 was given. We cannot speak to such a keeper, so we only
/// watch its process and read its file. The job runs on unharmed, and its outcome is recorded.
class OldKeeper {
 public:
  /// Nothing unless `path` is a file of that release.
  static std::optional<OldKeeper> find(const std::string& path);

  /// Only what is needed to keep other jobs off its CPUs and GPUs, and to clean up after it.
  const AttemptFile& file() const { return file_; }

  bool is_alive() const;

  /// The keeper ends the job's processes in good order.
  void stop();

  /// Call this once the keeper has gone. It gives nothing if the keeper was killed.
  std::optional<protocol::Outcome> outcome() const;

 private:
  std::string path_;
  AttemptFile file_;
  pid_t pid_ = 0;
  bool was_stopped_ = false;
};

}  // namespace muster::agent
