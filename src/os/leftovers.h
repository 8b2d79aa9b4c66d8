#pragma once

#include <sys/types.h>

#include <map>

#include "os/event_loop.h"

namespace muster::os {

/// Waits for the processes that a script, a rank or a task has left in the background, such as the
/// `tee` of `exec > >(tee log)`, for as long as they seem to be at work.
///
/// They are at work while one of them reads its stdin from a pipe. Otherwise the wait ends when for
/// kIdleLimit none has used CPU time, waited for a disk, begun or ended.
class LeftoverWait {
 public:
  static constexpr Duration kUsualLimit = 30s;
  static constexpr Duration kIdleLimit = 5s;

  struct Handlers {
    std::function<bool()> any_left;  ///< Asked often, so it should be cheap.
    std::function<std::vector<pid_t>()> list;
    /// Gets the names of those that are left, such as "xz, 2 of sleep", or nothing. It may destroy
    /// the wait.
    std::function<void(const std::string& left)> on_over;
    /// While their output is not being read, the time does not count.
    std::function<bool()> is_held_up = [] { return false; };
  };

  LeftoverWait(EventLoop& loop, Duration limit, Handlers handlers);

 private:
  void look();

  EventLoop& loop_;
  Duration limit_;
  Handlers handlers_;
  Duration waited_{};  ///< Counted in pauses, so that a suspension does not count.
  Duration listed_at_{};
  Duration worked_at_{};
  std::map<pid_t, std::uint64_t> cpu_ticks_;
  Subscription timer_;
};

}  // namespace muster::os
