#include "shepherd/stacks/tracee.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>

#include "os/process_table.h"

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

/// A few calls, such as epoll_wait, fail with EINTR at any stop. With this code in its place the
/// kernel starts the call again, unless a signal's handler is about to run.
void undo_interruption(pid_t thread) {
  constexpr long kRestartIfNoHandler = -514;
  const auto read = [&](std::size_t offset) {
    return ptrace(PTRACE_PEEKUSER, thread, offset, nullptr);
  };
  const long call = read(offsetof(user_regs_struct, orig_rax));
  if (call >= 0 && call != SYS_close && read(offsetof(user_regs_struct, rax)) == -EINTR)
    ptrace(PTRACE_POKEUSER, thread, offsetof(user_regs_struct, rax), kRestartIfNoHandler);
}

constexpr std::array<long, 4> kCallsOfThisProcessor{SYS_poll, SYS_select, SYS_pause,
                                                    SYS_epoll_wait};
#else
constexpr std::array<long, 0> kCallsOfThisProcessor{};
void undo_interruption(pid_t) {}
bool set_breakpoint(pid_t, std::uint64_t) { return false; }
std::uint64_t program_counter(pid_t) { return 0; }
#endif

/// Threads that were in the kernel for too long, and will stop when they come out.
std::array<volatile pid_t, 1024> latecomers{};

void release_latecomers(int) {
  const int saved = errno;
  for (volatile pid_t& thread : latecomers) {
    int status = 0;
    if (thread == 0 || waitpid(thread, &status, __WALL | WNOHANG) == 0) continue;
    ptrace(PTRACE_DETACH, thread, nullptr, status >> 16 == 0 ? WSTOPSIG(status) : 0);
    thread = 0;
  }
  errno = saved;
}

/// Only a stopped thread can be let go, and it must not stay stopped while we do other work.
void release_when_stopped(pid_t thread) {
  std::signal(SIGCHLD, release_latecomers);
  if (auto* free = std::find(latecomers.begin(), latecomers.end(), 0); free != latecomers.end())
    *free = thread;
  raise(SIGCHLD);
}

}  // namespace

char state_of(pid_t thread) { return os::status_of(thread).value_or(os::ProcessStatus{}).state; }

bool may_be_stopped(pid_t thread, char state) {
  constexpr std::array<long, 10> kCalls{
      SYS_futex,  SYS_nanosleep, SYS_clock_nanosleep, SYS_ppoll,          SYS_pselect6, SYS_wait4,
      SYS_waitid, SYS_read,      SYS_rt_sigsuspend,   SYS_restart_syscall};
  if (state != 'S') return state == 'R' || state == 'T';
  const auto call = os::system_call_of(thread);
  return !call || std::ranges::count(kCalls, call->number) != 0 ||
         std::ranges::count(kCallsOfThisProcessor, call->number) != 0;
}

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
  if (state_ == State::kRunning) release_when_stopped(thread_);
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
  if (is_stopped() && !is_signal) undo_interruption(thread_);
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
