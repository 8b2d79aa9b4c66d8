#pragma once

#include <sys/resource.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "os/event_loop.h"
#include "os/process.h"
#include "os/signal_watch.h"

namespace muster::os {

/// Reaps every child of this process, and tells whoever asked. There is one for each process.
class Children {
 public:
  using OnExit = std::function<void(ExitStatus)>;

  /// Gets a child's stdout, or nothing if it could not start or outlasted its limit.
  using OnOutput = std::function<void(std::optional<std::string>)>;

  explicit Children(EventLoop& loop);
  ~Children();

  Result<pid_t> start(const Process& process, OnExit on_exit);

  /// For a child that the caller has forked.
  void watch(pid_t pid, OnExit on_exit) { watchers_[pid] = std::move(on_exit); }

  /// No callback will be made for `pid`. It is still reaped.
  void forget(pid_t pid);

  /// What becomes of a child that outlasts its limit.
  enum class Overdue : std::uint8_t { kKilled, kLeftToEnd };

  /// Runs a program, and waits at most `limit` for it. Never calls back before returning.
  void capture(Process process, Duration limit, OnOutput on_output,
               Overdue overdue = Overdue::kKilled);

  /// Runs `work`, which may hang, in a forked copy of this process, and kills it after `limit`. The
  /// caller must have only one thread.
  void capture_forked(const std::function<std::string()>& work, Duration limit, OnOutput on_output);

  /// Reaps what has ended, and says whether any child still lives.
  bool any_left();

  /// During an OnExit: what that child used, with the children that it waited for.
  const rusage& last_usage() const { return last_usage_; }

 private:
  struct Capture;
  void collect(Result<pid_t> pid, Fd output, Duration limit, OnOutput on_output,
               Overdue overdue = Overdue::kKilled);

  EventLoop& loop_;
  std::map<pid_t, OnExit> watchers_;
  std::map<const Capture*, std::unique_ptr<Capture>> captures_;
  rusage last_usage_{};
  SignalWatch child_signal_;
};

}  // namespace muster::os
