#pragma once

#include <array>
#include <functional>
#include <map>

#include "os/event_loop.h"
#include "os/fd.h"
#include "wire/farm_messages.h"

namespace muster::shepherd {

/// Gathers one task's stdout and stderr. A short task's are read only once it has ended, which
/// spares the event loop four calls to the kernel for each.
class TaskPipes {
 public:
  /// Fills in `fds` for the child. Close the ends that are returned once it has started.
  Result<std::array<os::Fd, 2>> open(std::map<int, int>& fds);

  /// Whether the process has one of the pipes as its stdout or stderr.
  bool are_held_by(pid_t pid) const;

  /// From now on reads as the task writes, and calls back after each read.
  void watch(os::EventLoop& loop, const std::function<void()>& on_read);
  void stop_watching();

  /// Reads what the pipes hold now.
  void drain();

  /// Whether every writer has gone.
  bool at_end() const { return !streams_[0].pipe && !streams_[1].pipe; }

  void add_remark(std::string_view line);
  std::size_t gathered_bytes() const { return streams_[0].bytes.size() + streams_[1].bytes.size(); }
  wire::TaskOutput take(TaskId task);

  /// The ends of all that has been taken.
  std::vector<verdict::Tail> tails() const;

 private:
  struct Stream {
    os::Fd pipe;
    std::string bytes;
    std::string tail;
    os::Subscription readable;
    bool read();
  };

  std::array<Stream, 2> streams_;
};

}  // namespace muster::shepherd
