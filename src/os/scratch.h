#pragma once

#include <sys/types.h>

#include "base/text.h"
#include "os/fd.h"

namespace muster::os {

/// A private folder, in memory if possible. Its maker holds a lock on it, so that others can tell
/// when it has been killed and has left the folder behind.
class Scratch {
 public:
  Scratch();

  /// Empty if none could be made, or once it has been removed.
  const std::string& path() const { return path_; }
  void remove();

 private:
  std::string path_;
  Fd lock_;
};

/// The user's folders in /dev/shm whose makers have died, up to as many as fit on a command line.
Strings abandoned_scratch(uid_t user);

/// Removes our own user's.
void remove_abandoned_scratch();

}  // namespace muster::os
