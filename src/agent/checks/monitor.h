#pragma once

#include <chrono>
#include <functional>
#include <map>

#include "agent/checks/check_states.h"
#include "agent/checks/real_system.h"
#include "health/checks.h"
#include "os/children.h"

namespace muster::agent {

/// Runs a host's checks, each in a child with a deadline. One that cannot even be killed is not run
/// again until it has gone, so stuck checks never pile up.
class Monitor {
 public:
  using Callback = std::function<void()>;
  using Actions = std::vector<std::pair<std::string, std::string>>;

  /// `on_change` is called when a reading changes in more than its wording, and once a period.
  Monitor(os::EventLoop& loop, os::Children& children, CheckStates states,
          std::vector<health::Check> extra_checks, Callback on_change);

  /// Starts the checks, or changes them. `role.is_idle` is left to `set_idle`.
  void watch(health::Settings settings, health::Role role);
  void set_idle(bool is_idle);

  /// The checks that admit a node are pending until they have run again.
  void recheck(const Strings& forgiven);

  /// Runs the checks that could explain a failure, and calls back when they have answered, or after
  /// a second.
  void look_for_clues(Callback then);

  std::vector<health::Reading> readings() const;
  Actions take_actions() { return std::exchange(actions_, {}); }

  /// Whether each check has answered, or has outlasted its limit.
  bool has_all_answered() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Probe {
    health::Check check;
    std::vector<health::Reading> readings;
    bool has_answered = false;
    pid_t child = 0;
    pid_t stuck_group = 0;
    os::Fd output;
    bool runs_again = false;  ///< It runs again at once, since something has changed meanwhile.
    bool is_void = false;     ///< This run began with what has since been forgiven.
    Clock::time_point began;
    Clock::time_point last_answer_began;
    std::optional<Duration> again_in;
    os::Subscription timer;  ///< The deadline while it runs, and otherwise its next start.
  };

  struct Waiter {
    Clock::time_point since;
    Callback then;
  };

  void plan();
  void abandon(Probe& probe);
  void mark_pending(Probe& probe);
  void start(Probe& probe);
  void on_exit(Probe& probe);
  void on_deadline(Probe& probe);
  void conclude(Probe& probe, std::vector<health::Reading> readings);
  void schedule(Probe& probe);
  void answer_waiters();
  void tell_soon();

  os::EventLoop& loop_;
  os::Children& children_;
  RealSystem system_;
  CheckStates states_;
  std::vector<health::Check> extra_checks_;
  Callback on_change_;
  health::Settings settings_;
  health::Role role_;
  std::string mounts_;  ///< As they were when the checks were last planned.
  std::map<std::string, Probe> probes_;
  Actions actions_;
  std::vector<Waiter> waiters_;
  os::Subscription waiting_;
  os::Subscription telling_;
  os::Subscription beating_;
};

}  // namespace muster::agent
