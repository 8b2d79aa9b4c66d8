#pragma once

#include <chrono>
#include <functional>
#include <list>

#include "agent/attempt_file.h"
#include "os/event_loop.h"

namespace muster::agent {

/// The clock of a job's time limit. It runs at the job's pace.
class JobClock {
 public:
  /// A job that stalls also gets `unnoticed_hang` back, for which it may have been stalled already.
  JobClock(os::EventLoop& loop, Duration unnoticed_hang)
      : loop_(loop), unnoticed_hang_(unnoticed_hang) {}

  void start();
  bool is_started() const { return read_at_.has_value(); }

  /// How much of the limit has been used. It must have been started.
  Duration elapsed() const;

  void after(Duration length, std::function<void()> callback);
  void set_pace(model::Pace pace);
  void clear_alarms() { alarms_.clear(); }

  void cancel() {
    clear_alarms();
    read_at_.reset();
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Alarm {
    Duration left{};
    Clock::time_point since;
    std::function<void()> callback;
    os::Subscription timer;
  };

  void wind(std::list<Alarm>::iterator alarm);

  os::EventLoop& loop_;
  Duration unnoticed_hang_;
  model::Pace pace_ = model::Pace::kFull;
  std::list<Alarm> alarms_;
  std::optional<Clock::time_point> read_at_;
  Duration reading_{};  ///< What had elapsed at `read_at_`.
};

/// Stops a job's processes: by its cgroup's freezer, which they cannot notice, or else by SIGSTOP.
/// It reads back that they have stopped.
class Freezer {
 public:
  using Processes = std::function<std::vector<pid_t>()>;

  Freezer(os::EventLoop& loop, Cgroup cgroup, Processes processes,
          std::function<void(std::string)> on_trouble);

  void freeze();

  /// Also undoes what an earlier keeper did to the cgroup.
  void thaw();

  bool is_frozen() const { return is_frozen_; }

 private:
  /// Gives whether all were found stopped.
  bool sweep();
  void confirm(Duration waited);

  os::EventLoop& loop_;
  Cgroup cgroup_;
  Processes processes_;
  std::function<void(std::string)> on_trouble_;
  bool is_frozen_ = false;
  bool uses_signals_ = false;
  os::Subscription confirming_;
};

}  // namespace muster::agent
