#pragma once

#include <memory>

#include "agent/keeper/as_user.h"
#include "agent/keeper/commands.h"
#include "agent/keeper/hook.h"
#include "agent/keeper/job_calls.h"
#include "agent/keeper/lease_watch.h"
#include "agent/keeper/pace.h"
#include "os/leftovers.h"
#include "wire/link.h"

namespace muster::agent {

/// Sees one attempt through on one node, with or without an agent: the cgroup, the prolog, the
/// script and its time limit, the end of every process, the epilog, and last the outcome on disk.
/// A job that could be requeued runs only while the keeper holds a lease.
class Keeper {
 public:
  /// With no briefing, it only cleans up after a keeper that has died.
  Keeper(Assignment assignment, std::optional<Briefing> briefing);

  void run();

 private:
  using Kind = protocol::Outcome::Kind;
  enum class Phase : std::uint8_t { kPreparing, kStarting, kRunning, kEmptying, kClosing, kDone };

  void accept_agent();
  void on_frame(std::string_view frame);
  void tell(const protocol::FromAgent& message);
  void report();
  void run_command(const protocol::RunCommand& command);
  void on_command_ended(const protocol::CommandEnded& ended);

  void on_machines_failed(protocol::MachinesFailed failure);
  void on_lease_changed();
  bool is_fenced() const { return payload_ && assignment_.start.spec.requeue && !lease_.holds(); }
  void quit_if_done();

  void prepare();
  void start_when_leased();
  void start();
  int become_script() const;
  void on_started();
  void on_script_exit(ExitStatus status);
  void watch_the_clock();
  void stay_marked_alive(Duration running_for);
  bool is_under_way() const { return phase_ == Phase::kStarting || phase_ == Phase::kRunning; }
  void keep_pace();
  void refuse(const Refusal& refusal);

  std::vector<pid_t> processes() const;
  void signal(int signal, model::SignalTarget target);
  void signal_everyone(int signal);

  // These are in ending.cc.
  static model::Usage usage_of_children();
  void await_leftovers();
  void stop(Duration grace);
  void await_empty();
  void on_empty();
  Result<pid_t> fork_as_owner(const std::map<int, int>& fds,
                              const std::function<int(const os::User&)>& body);
  void await_helper(pid_t pid, const std::function<void()>& then);
  void mention_killed();
  void read_log();
  void close();
  void remove_temporary_files();
  void finish();

  Assignment assignment_;
  std::optional<model::Payload> payload_;
  os::EventLoop loop_;
  os::Children children_{loop_};
  os::SignalWatch signals_;
  Hook hook_{loop_, children_, assignment_};
  Commands commands_;
  JobCalls calls_;
  JobClock clock_{loop_};
  Freezer freezer_;
  LeaseWatch lease_;
  os::Fd listener_{kKeeperListenerFd};
  os::Subscription accepting_;
  std::unique_ptr<wire::Link> agent_;

  Phase phase_ = Phase::kPreparing;
  bool is_ready_ = false;
  bool is_unwanted_ = false;  ///< Told to stop while the prolog ran.
  bool is_prepared_ = false;  ///< It waits only for a lease to start.
  bool is_recorded_ = false;
  bool is_forgotten_ = false;  ///< The controller has saved the outcome.
  bool outlives_nodes_ = false;
  bool has_been_fenced_ = false;
  std::optional<Duration> fenced_since_;
  std::optional<os::LeftoverWait> leftovers_;
  protocol::Outcome outcome_;
  model::Pace controllers_pace_{};
  model::Pace agents_pace_{};
  bool is_ending_ = false;  ///< The job is ending on another node, and must not be frozen.
  std::map<std::string, protocol::RunCommand> commands_for_thaw_;
  std::set<std::string> commands_of_agent_;  ///< The tokens of those that it waits for.
  Duration cpu_before_{};
  pid_t script_ = 0;
  os::Fd from_child_;  ///< Why it could not run the script; later, what the log says.
  std::string refusal_;
  std::optional<std::chrono::steady_clock::time_point> kill_at_;
  os::Subscription starting_;
  os::Subscription deadline_;
  os::Subscription polling_;
  os::Subscription marking_;
};

}  // namespace muster::agent
