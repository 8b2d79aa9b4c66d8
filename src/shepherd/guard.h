#pragma once

#include "base/environment.h"
#include "os/event_loop.h"
#include "os/fd.h"

namespace muster::shepherd {

/// A process that kills this host's ranks or tasks if the shepherd is killed or stands still. The
/// leader would then start them elsewhere, and nobody else is left to end them.
class Guard {
 public:
  /// Marks `environment`, by which the guard finds the processes once they are orphans.
  Guard(os::EventLoop& loop, Duration lost_after, Environment& environment);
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
