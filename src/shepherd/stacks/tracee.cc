#include "shepherd/stacks/tracee.h"

#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>

namespace muster::shepherd::stacks {
namespace {

constexpr useconds_t kPollMicroseconds = 100;
constexpr int kMaxPolls = 5000;

#if defined(__x86_64__)
/// An address of 0 removes the breakpoint.
bool set_breakpoint(pid_t thread, std::uint64_t address) {
  const auto set = [&](std::size_t debug_register, std::uint64_t value) {
    const std::size_t offset = offsetof(user, u_debugreg) + debug_register * sizeof(long);
    return ptrace(PTRACE_POKEUSER, thread, offset, value) == 0;
  };
  constexpr std::size_t kControl = 7;  // Its lowest bit turns register 0 on, for execution.
  return address == 0 ? set(kControl, 0) : set(0, address) && set(kControl, 1);
}

std::uint64_t program_counter(pid_t thread) {
  return static_cast<std::uint64_t>(
      ptrace(PTRACE_PEEKUSER, thread, offsetof(user_regs_struct, rip), nullptr));
}
#else
bool set_breakpoint(pid_t, std::uint64_t) { return false; }
std::uint64_t program_counter(pid_t) { return 0; }
#endif

}  // namespace

Tracee::Tracee(pid_t thread) : thread_(thread) {
  if (ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0) return;
  state_ = State::kRunning;
  stop();
}

Tracee::~Tracee() {
  if (state_ == State::kRunning) stop();
  // The breakpoint may have been hit just as we stopped it, and its SIGTRAP be queued. That would
  // kill the rank once we had gone, so let it come now.
  while (is_stopped() && breakpoint_ != 0 && !arrived_ && program_counter(thread_) == breakpoint_) {
    run_until(breakpoint_);
    take_event(/*wait=*/true);
  }
  if (!is_stopped()) return;
  if (breakpoint_ != 0) set_breakpoint(thread_, 0);
  ptrace(PTRACE_DETACH, thread_, nullptr, due_signal_);
}

void Tracee::stop() {
  ptrace(PTRACE_INTERRUPT, thread_, nullptr, nullptr);
  // With a breakpoint set, it must not be left behind, however long it stays in the kernel.
  for (int polls = 0; polls < kMaxPolls && !take_event(/*wait=*/breakpoint_ != 0); ++polls) {
    usleep(kPollMicroseconds);
  }
}

bool Tracee::take_event(bool wait) {
  int status = 0;
  const pid_t changed = waitpid(thread_, &status, __WALL | (wait ? 0 : WNOHANG));
  if (changed == 0) return false;
  state_ = changed > 0 && WIFSTOPPED(status) ? State::kStopped : State::kFree;
  const bool is_signal = is_stopped() && status >> 16 == 0;
  arrived_ = is_signal && WSTOPSIG(status) == SIGTRAP && program_counter(thread_) == breakpoint_;
  due_signal_ = is_signal && !arrived_ ? WSTOPSIG(status) : 0;
  return true;
}

bool Tracee::run_until(std::uint64_t address) {
  if (!is_stopped() || !set_breakpoint(thread_, address)) return false;
  breakpoint_ = address;
  ptrace(PTRACE_CONT, thread_, nullptr, due_signal_);
  state_ = State::kRunning;
  return true;
}

bool Tracee::is_under_way() {
  if (state_ == State::kRunning && take_event(/*wait=*/false) && due_signal_ != 0) {
    run_until(breakpoint_);
  }
  return state_ == State::kRunning;
}

}  // namespace muster::shepherd::stacks
