#pragma once

#include <functional>
#include <string>

#include "os/scratch.h"
#include "shepherd/context.h"
#include "shepherd/shared_memory.h"

namespace muster::shepherd {

/// Sees to it that a job leaves nothing on this host. The shepherd is a subreaper, so every process
/// of the job stays its descendant, even one that has made itself a daemon.
class Cleanup {
 public:
  /// Must be made before the first rank starts.
  explicit Cleanup(const Context& context);

  /// A private folder for the MPI library's files, in memory if possible. It is removed at the end.
  const std::string& scratch_directory() const { return scratch_.path(); }

  /// Sends SIGTERM to every descendant, and SIGKILL after `grace`. Calls back once they are gone
  /// and their files removed. Calling it again can shorten the grace.
  void begin(Duration grace, std::function<void()> on_done);

 private:
  void signal_all(int signal);
  void poll();

  const Context& context_;
  SharedMemoryFiles shared_memory_;
  os::Scratch scratch_;
  std::function<void()> on_done_;
  int kills_ = 0;
  os::Subscription polling_;
  os::Subscription killing_;
};

}  // namespace muster::shepherd
