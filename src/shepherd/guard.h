#pragma once

#include "base/environment.h"
#include "os/event_loop.h"
#include "os/fd.h"

namespace muster::shepherd {

/// A process that kills this host's ranks or tasks if the shepherd is killed or stands still. The
/// leader would then start them elsewhere, and nobody else is left to end them.
class Guard {
 public:
  /// Marks the environment of the processes, by which a guard finds them once they are orphans.
  static void mark(Environment& environment);

  /// `uplink` is the socket to the shepherd's parent.
  Guard(os::EventLoop& loop, Duration lost_after, const Environment& marked, int uplink);
  Guard(const Guard&) = delete;
  ~Guard();

  /// A shepherd that is about to be suspended may stand still for any time.
  void set_suspending(bool suspending);

 private:
  void show_life() const;

  os::Fd pipe_;
  bool is_suspending_ = false;
  os::Subscription ticking_;
};

}  // namespace muster::shepherd
