#pragma once

#include <sys/types.h>

#include <cstdint>

namespace muster::shepherd::stacks {

/// The letter that /proc has for a thread: R if it runs, S if it sleeps, and so on.
char state_of(pid_t thread);

/// Whether a thread runs, or sleeps in a call that goes on unharmed after a stop. A write to a
/// pipe, for one, would return short.
bool may_be_stopped(pid_t thread, char state);

/// One thread under ptrace. It is let go, with any signal that it was due, on destruction.
class Tracee {
 public:
  /// Stops the thread. That fails if a debugger has it, or if it is stuck in the kernel.
  explicit Tracee(pid_t thread);
  Tracee(const Tracee&) = delete;
  ~Tracee();

  bool is_stopped() const { return state_ == State::kStopped; }

  /// Lets it run until it executes `address`. This uses a debug register, and changes none of the
  /// program's memory. False where the processor or the kernel has none to give.
  bool run_until(std::uint64_t address);

  /// Whether it is still on its way there. Call it often, for it also passes on the thread's
  /// signals.
  bool is_under_way();

 private:
  enum class State { kFree, kStopped, kRunning };

  void stop();
  bool take_event(bool wait);

  pid_t thread_;
  State state_ = State::kFree;
  std::uint64_t breakpoint_ = 0;
  bool arrived_ = false;
  int due_signal_ = 0;
};

}  // namespace muster::shepherd::stacks
