#pragma once

#include <map>

#include "os/fresh_files.h"
#include "shepherd/context.h"

namespace muster::shepherd {

/// Remembers where each failed rank was working, and reads what it wrote there if the leader asks.
class RankFiles {
 public:
  explicit RankFiles(const Context& context) : context_(context) {}

  /// `search` is as it was when the rank started. `pid` is 0 if the process has gone. Only the
  /// first call for a rank counts.
  void on_failed(ProcessId process, pid_t pid, const os::FileSearch& search);

  /// Answers with wire::FilesFound.
  void find(const wire::FindFiles& request);

 private:
  const Context& context_;
  std::map<ProcessId, os::FileSearch> searches_;
};

}  // namespace muster::shepherd
