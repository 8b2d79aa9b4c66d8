#pragma once

#include <memory>

#include "agent/keeper/as_user.h"
#include "agent/keeper/hook.h"
#include "agent/keeper/pace.h"
#include "agent/keeper/steps.h"
#include "wire/link.h"

namespace muster::agent {

/// Sees one run through on one node, with or without an agent: the cgroup, the prolog, the script
/// and its time limit, the end of every process, the epilog, and last the outcome on disk.
class Keeper {
 public:
  /// With no payload, it only cleans up after a keeper that has died.
  Keeper(Assignment assignment, std::optional<request::Payload> payload);

  void run();

 private:
  using Kind = controller::Outcome::Kind;
  enum class Phase : std::uint8_t { kPreparing, kStarting, kRunning, kEmptying, kClosing, kDone };

  void accept_agent();
  void on_order(std::string_view frame);
  void tell(const controller::FromAgent& message);
  void report();

  void prepare();
  void start();
  int become_script() const;
  void on_started();
  void on_script_exit(ExitStatus status);
  void watch_the_clock();
  void keep_pace();
  void refuse(const Refusal& refusal);

  std::vector<pid_t> processes() const;
  void signal(int signal, request::Audience audience);
  void stop(Duration grace);
  void await_empty();
  void on_empty();
  void read_log();
  void close();
  void remove_temporary_files();
  void finish();

  Assignment assignment_;
  std::optional<request::Payload> payload_;
  os::EventLoop loop_;
  os::Children children_{loop_};
  os::SignalWatch signals_;
  Hook hook_{loop_, children_, assignment_};
  Steps steps_;
  JobClock clock_{loop_};
  Freezer freezer_;
  os::Fd listener_{kKeeperListenerFd};
  os::Subscription accepting_;
  std::unique_ptr<wire::Link> agent_;

  Phase phase_ = Phase::kPreparing;
  bool is_ready_ = false;
  bool is_unwanted_ = false;  ///< Told to stop while the prolog ran.
  bool is_recorded_ = false;
  controller::Outcome outcome_;
  store::Pace controllers_pace_{};
  store::Pace agents_pace_{};
  bool is_ending_ = false;  ///< On another node, and so it is frozen no more.
  std::map<std::string, client::RunStep> steps_for_thaw_;
  Duration cpu_before_{};
  pid_t script_ = 0;
  os::Fd from_child_;  ///< Why it could not run the script; later, what the log says.
  std::string refusal_;
  std::optional<std::chrono::steady_clock::time_point> kill_at_;
  os::Subscription starting_;
  os::Subscription deadline_;
  os::Subscription polling_;
};

}  // namespace muster::agent
