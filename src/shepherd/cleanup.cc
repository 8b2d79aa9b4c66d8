#include "shepherd/cleanup.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "os/container_signals.h"
#include "os/process_table.h"

namespace muster::shepherd {
namespace {

constexpr Duration kPollPeriod = 2ms;

// Killing is repeated, for a process can fork as we read the table. One that is stuck in the
// kernel is left behind after 30 s.
constexpr Duration kKillPeriod = 250ms;
constexpr int kMaxKills = 120;

}  // namespace

Cleanup::Cleanup(const Context& context) : context_(context) {
  os::remove_abandoned_scratch();  // A batch system may have killed an earlier shepherd outright.
}

void Cleanup::begin(Duration grace, std::function<void()> on_done) {
  on_done_ = std::move(on_done);
  if (!context_.children.any_left()) return poll();
  if (!polling_) {
    signal_all(grace > 0ms ? SIGTERM : SIGKILL);
    polling_ = context_.loop.every(kPollPeriod, [this] { poll(); });
  }
  killing_ = context_.loop.after(grace, [this] {
    signal_all(SIGKILL);
    killing_ = context_.loop.every(kKillPeriod, [this] { signal_all(SIGKILL); });
  });
}

void Cleanup::signal_all(int signal) {
  const std::vector<pid_t> processes = os::ProcessTable().descendants_of(getpid());
  if (!polling_) shared_memory_.note_mapped_by(processes);
  for (const pid_t process : os::sparing_runtimes(processes, signal)) kill(process, signal);
  for (const pid_t process : processes) kill(process, SIGCONT);
  if (signal == SIGKILL && ++kills_ == kMaxKills) {
    context_.tell_leader(wire::Notice{
        fmt::format("{} on {} could not be killed; a mount or a device may have hung there",
                    processes.size() == 1 ? "a process" : "some processes", context_.host)});
  }
}

void Cleanup::poll() {
  if (context_.children.any_left() && kills_ < kMaxKills) return;
  polling_.cancel();
  killing_.cancel();
  scratch_.remove();
  os::remove_abandoned_scratch();  // Those of launches that ran inside this one.
  shared_memory_.remove_abandoned();
  std::exchange(on_done_, {})();
}

}  // namespace muster::shepherd
