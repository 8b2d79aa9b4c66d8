#include "agent/keeper/pace.h"

#include <csignal>

#include "os/process_table.h"

namespace muster::agent {

void JobClock::start() {
  read_at_ = Clock::now();
  reading_ = 0ms;
}

Duration JobClock::elapsed() const {
  const auto passed = std::chrono::floor<Duration>(Clock::now() - *read_at_);
  return reading_ + passed - discount(pace_, passed);
}

void JobClock::after(Duration length, std::function<void()> callback) {
  wind(alarms_.insert(alarms_.end(), {length, Clock::now(), std::move(callback)}));
}

void JobClock::wind(std::list<Alarm>::iterator alarm) {
  alarm->timer.cancel();
  if (pace_ >= model::Pace::kStalled) return;
  alarm->timer = loop_.after(alarm->left * (pace_ == model::Pace::kHalf ? 2 : 1), [this, alarm] {
    const std::function<void()> callback = std::move(alarm->callback);
    alarms_.erase(alarm);
    callback();
  });
}

void JobClock::set_pace(model::Pace pace) {
  if (pace_ == pace) return;
  const auto now = Clock::now();
  const Duration given = pace == model::Pace::kStalled && pace_ < pace ? unnoticed_hang_ : 0ms;
  if (is_started()) {
    reading_ = elapsed() - given;
    read_at_ = now;
  }
  const model::Pace before = std::exchange(pace_, pace);
  for (auto alarm = alarms_.begin(); alarm != alarms_.end(); ++alarm) {
    const auto passed = std::chrono::floor<Duration>(now - std::exchange(alarm->since, now));
    alarm->left = std::max(alarm->left - passed + discount(before, passed), 0ms) + given;
    wind(alarm);
  }
}

Freezer::Freezer(os::EventLoop& loop, Cgroup cgroup, Processes processes,
                 std::function<void(std::string)> on_trouble)
    : loop_(loop),
      cgroup_(std::move(cgroup)),
      processes_(std::move(processes)),
      on_trouble_(std::move(on_trouble)) {}

void Freezer::freeze() {
  if (std::exchange(is_frozen_, true)) return;
  uses_signals_ = !cgroup_.freeze();
  sweep();
  confirm(0ms);
}

bool Freezer::sweep() {
  const std::vector<pid_t> pids = processes_();
  if (!uses_signals_) return cgroup_.hold_frozen(pids);
  bool are_all_stopped = true;
  for (const pid_t pid : pids) {
    const auto status = os::status_of(pid);
    if (!status || contains("TtZX", std::string(1, status->state))) continue;
    kill(pid, SIGSTOP);
    are_all_stopped = false;
  }
  return are_all_stopped;
}

/// A later sweep also catches a command that was just being started.
void Freezer::confirm(Duration waited) {
  static constexpr Duration kLimit = 20s;
  const Duration pause = std::clamp<Duration>(waited, 50ms, 5s);
  confirming_ = loop_.after(pause, [this, waited, pause] {
    if (sweep()) return;
    if (waited < kLimit && waited + pause >= kLimit)
      on_trouble_("has not frozen: some of its processes are stuck in the kernel");
    confirm(waited + pause);
  });
}

void Freezer::thaw() {
  confirming_.cancel();
  if (!cgroup_.thaw()) on_trouble_("cannot be thawed");
  if (!std::exchange(is_frozen_, false) || !uses_signals_) return;
  for (const pid_t pid : processes_()) kill(pid, SIGCONT);
}

}  // namespace muster::agent
