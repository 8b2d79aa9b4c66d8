#pragma once

#include <functional>
#include <memory>

#include "os/event_loop.h"

namespace muster::farm {

/// A thread that does, in order, work that can block for any time: a file or a terminal.
class IoThread {
 public:
  /// Runs on the thread, which may outlive us, so it must own what it uses. It returns an errno.
  using Work = std::function<int()>;

  /// Runs on the loop afterwards, unless the IoThread has been destroyed.
  using Then = std::function<void(int error)>;

  explicit IoThread(os::EventLoop& loop);
  ~IoThread();

  void add(Work work, Then then = {});
  std::size_t backlog() const;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace muster::farm
