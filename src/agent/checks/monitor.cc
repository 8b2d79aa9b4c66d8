#include "agent/checks/monitor.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "agent/keeper/as_user.h"
#include "wire/codec.h"

namespace muster::agent {
namespace {

using health::Reading;

constexpr int kResultFd = 3;
constexpr Duration kLongestWaitForClues = 1s;
constexpr std::size_t kMostUnsentActions = 32;

/// Hardware that is absent is looked for this many times less often.
constexpr int kAbsentFactor = 10;

bool is_same_condition(const Reading& one, const Reading& other) {
  return one.status == other.status && one.need == other.need && one.bad_gpus == other.bad_gpus &&
         (one.check != health::kGpus || one.value == other.value);
}

}  // namespace

Monitor::Monitor(os::EventLoop& loop, os::Children& children, CheckStates states,
                 std::vector<health::Check> extra_checks, Callback on_change)
    : loop_(loop),
      children_(children),
      states_(std::move(states)),
      extra_checks_(std::move(extra_checks)),
      on_change_(std::move(on_change)) {}

void Monitor::watch(health::Settings settings, health::Role role) {
  const bool is_new = !beating_ || wire::encode(settings) != wire::encode(settings_) ||
                      role.runs_jobs != role_.runs_jobs || role.gpus != role_.gpus;
  const bool has_new_speed = role.is_slowed != role_.is_slowed;
  role.is_idle = role_.is_idle;
  role_ = std::move(role);
  settings_ = std::move(settings);
  if (is_new) {
    beating_ = loop_.every(settings_.every, [this] {
      plan();
      tell_soon();
    });
    plan();
    tell_soon();
  }
  for (auto& [key, probe] : probes_) {
    if ((is_new && probe.has_answered) || (has_new_speed && key == health::kCpuCap)) start(probe);
  }
}

/// Plans the checks again, since mounts come and go.
void Monitor::plan() {
  const std::string mounts = system_.read("/proc/self/mountinfo").value_or("");
  const bool have_mounts_changed = std::exchange(mounts_, mounts) != mounts;
  std::vector<health::Check> checks = plan_checks(settings_, role_, mounts);
  for (const health::Check& check : extra_checks_) {
    if (!settings_.is_off(check.name)) checks.emplace_back(check).every = settings_.seldom_every();
  }
  std::erase_if(probes_, [&](const auto& entry) {
    const bool is_gone = std::ranges::count(checks, entry.first, &health::Check::key) == 0;
    if (is_gone) abandon(probes_.at(entry.first));
    return is_gone;
  });
  for (health::Check& check : checks) {
    const auto [entry, is_new] = probes_.try_emplace(check.key());
    Probe& probe = entry->second;
    probe.check = std::move(check);
    if (!is_new && have_mounts_changed && probe.check.name == health::kMount) start(probe);
    if (!is_new) continue;
    mark_pending(probe);
    // Checks start from the event loop, and those that admit the node go first.
    probe.timer =
        loop_.after(probe.check.gates_admission ? 0ms : 20ms, [this, &probe] { start(probe); });
  }
}

void Monitor::abandon(Probe& probe) {
  if (probe.child == 0) return;
  children_.forget(probe.child);
  kill(-probe.child, SIGKILL);
  kill(probe.child, SIGKILL);  // It may not have made its group yet.
  probe.stuck_group = std::exchange(probe.child, 0);
  probe.output.close();
}

void Monitor::mark_pending(Probe& probe) {
  probe.readings = {{probe.check.name, probe.check.subject, health::Status::kPending,
                     "it is running",
                     probe.check.gates_admission ? health::Need::kHold : health::Need::kNothing}};
}

void Monitor::set_idle(bool is_idle) {
  if (std::exchange(role_.is_idle, is_idle) == is_idle) return;
  for (auto& [key, probe] : probes_) {
    if (probe.check.is_on_shared_disk && probe.has_answered && probe.child == 0) schedule(probe);
  }
}

void Monitor::recheck(const Strings& forgiven) {
  for (auto& [key, probe] : probes_) {
    const bool is_forgiven = std::ranges::count(forgiven, key) != 0;
    if (is_forgiven) states_.forgive(key);
    if (!is_forgiven && !probe.check.gates_admission) continue;
    probe.is_void = probe.is_void || (is_forgiven && probe.child != 0);
    if (!probe.readings.empty()) mark_pending(probe);
    start(probe);
  }
  tell_soon();
}

void Monitor::look_for_clues(Callback then) {
  waiters_.push_back({Clock::now(), std::move(then)});
  for (auto& [key, probe] : probes_) {
    if (probe.check.explains_failures && !probe.readings.empty()) start(probe);
  }
  answer_waiters();
}

void Monitor::answer_waiters() {
  if (waiters_.empty()) return;
  const auto now = Clock::now();
  auto looked_since = now;
  for (const auto& [key, probe] : probes_) {
    if (!probe.check.explains_failures || probe.child == 0) continue;
    // A run that is under way was started for the waiters before it, and the next is for the rest.
    looked_since = std::min(looked_since, probe.last_answer_began);
  }
  const auto is_due = [&](const Waiter& waiter) {
    return waiter.since <= looked_since || now - waiter.since >= kLongestWaitForClues;
  };
  const auto first_left = std::ranges::find_if_not(waiters_, is_due);
  const std::vector<Waiter> due(waiters_.begin(), first_left);
  waiters_.erase(waiters_.begin(), first_left);
  if (!waiters_.empty()) {
    const auto left = waiters_.front().since + kLongestWaitForClues - now;
    waiting_ = loop_.after(std::chrono::ceil<Duration>(left), [this] { answer_waiters(); });
  }
  for (const Waiter& waiter : due) waiter.then();
}

void Monitor::start(Probe& probe) {
  probe.runs_again = probe.child != 0;
  if (probe.runs_again) return;
  probe.began = Clock::now();
  probe.again_in.reset();
  if (probe.stuck_group != 0 && kill(-probe.stuck_group, 0) == 0)
    return conclude(probe, probe.check.when_stuck(system_.now()));
  probe.stuck_group = 0;

  auto output = os::make_memory_file("");
  const auto pid = output.and_then([&](const os::Fd& file) {
    return fork_child({{kResultFd, file.get()}}, [&] {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      const health::CheckResult result =
          probe.check.run(system_, settings_, role_, states_.of(probe.check.key()));
      return os::write_all(kResultFd, wire::encode(result)) ? 0 : 1;
    });
  });
  if (!pid) {
    return conclude(probe, {{probe.check.name, probe.check.subject, health::Status::kUnknown,
                             pid.error().text()}});
  }
  probe.child = *pid;
  probe.output = std::move(*output);
  children_.watch(*pid, [this, &probe](ExitStatus) { on_exit(probe); });
  probe.timer = loop_.after(probe.check.limit, [this, &probe] { on_deadline(probe); });
}

void Monitor::on_exit(Probe& probe) {
  auto result = wire::decode<health::CheckResult>(os::read_back(probe.output));
  probe.child = 0;
  probe.output.close();
  if (std::exchange(probe.is_void, false)) return start(probe);
  const health::Check& check = probe.check;
  if (!result)
    return conclude(probe,
                    {{check.name, check.subject, health::Status::kUnknown, "it was killed"}});
  states_.set(check.key(), std::move(result->memory));
  for (std::string& action : result->actions) {
    if (actions_.size() < kMostUnsentActions) actions_.emplace_back(check.name, std::move(action));
    tell_soon();
  }
  probe.again_in = result->again_in;
  const bool may_have_mounted = check.name == health::kMount;
  conclude(probe, result->reading ? std::vector{*result->reading} : std::vector<Reading>{});
  // This comes before the readings are sent, so that the node is not admitted with that disk
  // unchecked.
  if (may_have_mounted) plan();
}

void Monitor::on_deadline(Probe& probe) {
  // If it is we who were held up, it may have ended long ago.
  if (os::has_ended(probe.child)) return;
  abandon(probe);
  probe.runs_again = probe.is_void = false;
  probe.began = Clock::now();
  conclude(probe, probe.check.when_stuck(system_.now()));
}

void Monitor::conclude(Probe& probe, std::vector<Reading> readings) {
  std::erase_if(readings,
                [&](const Reading& one) { return settings_.is_off(one.check, one.subject); });
  if (!probe.has_answered || !std::ranges::equal(readings, probe.readings, is_same_condition))
    tell_soon();
  probe.has_answered = true;
  probe.last_answer_began = probe.began;
  probe.readings = std::move(readings);
  probe.runs_again ? start(probe) : schedule(probe);
  answer_waiters();
}

void Monitor::schedule(Probe& probe) {
  Duration period = probe.check.every;
  if (probe.readings.empty()) period = std::max(period, kAbsentFactor * settings_.every);
  // A disk needs close watching only where there are jobs to freeze.
  if (probe.again_in && !(probe.check.is_on_shared_disk && role_.is_idle))
    period = std::min(period, *probe.again_in);
  const Duration left = std::chrono::ceil<Duration>(probe.began + period - Clock::now());
  probe.timer = loop_.after(std::max(left, 10ms), [this, &probe] { start(probe); });
}

void Monitor::tell_soon() {
  if (!telling_)
    telling_ = loop_.after(0ms, [this] {
      telling_.cancel();
      on_change_();
    });
}

std::vector<Reading> Monitor::readings() const {
  std::vector<Reading> all;
  for (const auto& [key, probe] : probes_)
    all.insert(all.end(), probe.readings.begin(), probe.readings.end());
  return all;
}

bool Monitor::has_all_answered() const {
  return std::ranges::all_of(probes_, [](const auto& entry) { return entry.second.has_answered; });
}

}  // namespace muster::agent
