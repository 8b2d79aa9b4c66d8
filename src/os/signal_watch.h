#pragma once

#include <csignal>
#include <functional>
#include <vector>

#include "os/event_loop.h"
#include "os/fd.h"

namespace muster::os {

/// What systemd is told to stop a personal cluster with. It goes to every process, and by default
/// does nothing, so that a job hears of a shutdown only from its keeper.
inline constexpr int kShutdownSignal = SIGURG;

/// Turns signals into callbacks on the loop. The signals stay blocked for good.
class SignalWatch {
 public:
  SignalWatch(EventLoop& loop, const std::vector<int>& signals, std::function<void(int)> on_signal);

 private:
  Fd fd_;
  Subscription readable_;
};

/// Adds SIGHUP, unless it is being ignored, as it is under nohup.
std::vector<int> with_hang_up(std::vector<int> signals);

/// Runs `work` on a thread that takes no signals, and that nobody waits for.
void start_thread(std::function<void()> work);

}  // namespace muster::os
