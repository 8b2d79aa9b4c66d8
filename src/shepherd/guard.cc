#include "shepherd/guard.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "os/network.h"
#include "os/process_table.h"
#include "os/scratch.h"
#include "os/self.h"
#include "wire/liveness.h"

namespace muster::shepherd {
namespace {

constexpr const char* kMarkVariable = "MUSTER_GUARD";
constexpr int kUplinkFd = 1;

/// The kernel takes so long to show that its probes of an idle connection go unanswered.
constexpr Duration kProbeDelay = 2s;

constexpr char kAlive = 'a';
constexpr char kSuspending = 's';
constexpr char kDone = 'd';

enum class Ending : std::uint8_t { kInGoodOrder, kKilled, kStalled };

/// Counts in its own ticks, as the shepherd's parent does, and waits one more. The parent gives up
/// sooner on a host that is cut off as well, as happens when the same fault hangs a mount.
Ending watch_shepherd(Duration lost_after) {
  const Duration tick = wire::Liveness::tick_for(lost_after);
  char last = kAlive;
  Duration cut_off_for{};
  for (Duration quiet_for{}; quiet_for <= wire::Liveness::kStallFactor * lost_after;) {
    pollfd entry{.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&entry, 1, static_cast<int>(tick.count())) != 1) {
      if (last != kSuspending) quiet_for += tick;
      cut_off_for = os::is_acknowledged(kUplinkFd) ? 0ms : cut_off_for + tick;
      if (cut_off_for > std::max(lost_after - kProbeDelay, tick) && quiet_for >= lost_after) break;
      continue;
    }
    if (read(STDIN_FILENO, &last, 1) != 1) return Ending::kKilled;
    if (last == kDone) return Ending::kInGoodOrder;
    quiet_for = cut_off_for = 0ms;
  }
  return Ending::kStalled;
}

[[noreturn]] void stand_guard(int pipe, int uplink, pid_t shepherd, Duration lost_after,
                              const std::string& mark) {
  constexpr int kMostRounds = 200;
  prctl(PR_SET_NAME, "muster-guard");
  setpgid(0, 0);
  dup2(pipe, STDIN_FILENO);
  dup2(uplink, kUplinkFd);
  closefrom(kUplinkFd + 1);
  const Ending ending = watch_shepherd(lost_after);
  if (ending == Ending::kInGoodOrder) _exit(0);
  if (ending == Ending::kStalled) {
    for (const pid_t pid : os::ProcessTable().descendants_of(shepherd)) kill(pid, SIGKILL);
    kill(shepherd, SIGKILL);
  }
  // A process can fork as we read the table.
  for (int round = 0; round < kMostRounds; ++round) {
    const std::vector<pid_t> left = os::processes_with(mark);
    for (const pid_t pid : left) kill(pid, SIGKILL);
    std::this_thread::sleep_for(10ms);
    if (left.empty()) break;
  }
  os::remove_abandoned_scratch();
  _exit(0);
}

}  // namespace

void Guard::mark(Environment& environment) { environment[kMarkVariable] = os::random_hex(16); }

Guard::Guard(os::EventLoop& loop, Duration lost_after, const Environment& marked, int uplink) {
  const std::string& value = marked.at(kMarkVariable);
  auto pipe = os::make_pipe();
  if (!pipe) return;
  // It must not become our child, for we wait until we have none.
  const pid_t shepherd = getpid();
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  const pid_t between = fork();
  if (between == 0) {
    if (fork() == 0)
      stand_guard(pipe->read.get(), uplink, shepherd, lost_after,
                  fmt::format("{}={}", kMarkVariable, value));
    _exit(0);
  }
  if (between > 0) waitpid(between, nullptr, 0);
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  pipe_ = std::move(pipe->write);
  fcntl(pipe_.get(), F_SETFL, O_NONBLOCK);
  ticking_ = loop.every(wire::Liveness::tick_for(lost_after), [this] { show_life(); });
}

Guard::~Guard() { [[maybe_unused]] const ssize_t count = write(pipe_.get(), &kDone, 1); }

void Guard::set_suspending(bool suspending) {
  is_suspending_ = suspending;
  show_life();
}

void Guard::show_life() const {
  [[maybe_unused]] const ssize_t count =
      write(pipe_.get(), is_suspending_ ? &kSuspending : &kAlive, 1);
}

}  // namespace muster::shepherd
