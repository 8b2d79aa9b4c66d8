#pragma once

#include <memory>

#include "agent/keeper/as_user.h"
#include "agent/keeper/checkpointer.h"
#include "agent/keeper/commands.h"
#include "agent/keeper/hook.h"
#include "agent/keeper/job_calls.h"
#include "agent/keeper/lease_watch.h"
#include "agent/keeper/lifecycle.h"
#include "agent/keeper/memory_watch.h"
#include "agent/keeper/pace.h"
#include "agent/keeper/usage_watch.h"
#include "os/leftovers.h"
#include "wire/link.h"

namespace muster::agent {

/// Sees one attempt through on one node, with or without an agent: the cgroup, the prolog, the
/// script and its time limit, the end of every process, the epilog, and last the outcome on disk.
/// Lifecycle decides, and this does the work.
class Keeper {
 public:
  /// With no briefing, it only cleans up after a keeper that has died.
  Keeper(Assignment assignment, std::optional<Briefing> briefing);

  void run();

 private:
  using Kind = protocol::Outcome::Kind;

  /// Call this to get at the lifecycle, which must not act on a lease that has just run out.
  Lifecycle& life();
  void perform(const Lifecycle::Effects& effects);

  void accept_agent();
  void on_frame(std::string_view frame);
  void tell(const protocol::FromAgent& message);
  void report();
  void quit_if_done();
  JobCalls::Handlers call_handlers();
  void run_command(const protocol::RunCommand& command);
  void on_command_ended(const protocol::CommandEnded& ended);
  void probe(const protocol::StartProbe& told);
  void on_launch_failed(protocol::MachinesFailed failure);

  void prepare();
  Result<void> make_cgroup() const;
  void start();
  int become_script() const;
  void on_started();
  void finish_starting();
  void on_script_exit(ExitStatus status);
  void start_clock();
  void set_time_limit(std::optional<Duration> limit);
  void set_alarms();
  void send_warning();
  void on_time_limit(std::set<pid_t> blocked, Duration overrun);
  void stay_marked_alive(Duration running_for);
  void keep_pace(model::Pace pace);

  std::vector<pid_t> processes() const;
  void signal(int signal, model::SignalTarget target);
  void signal_everyone(int signal);

  // These are in checkpoints.cc.
  void on_checkpoint_news(const checkpoint::News& news);
  void await_save(Duration pause);
  void limit_save(Duration limit);

  // These are in ending.cc.
  void await_leftovers();
  void end_processes(const Lifecycle::EndProcesses& order);
  bool is_any_left();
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
  Lifecycle life_;
  protocol::Outcome& outcome_ = life_.outcome();
  os::EventLoop loop_;
  os::Children children_{loop_};
  os::SignalWatch signals_;
  Hook hook_{loop_, children_, assignment_};
  Commands commands_;
  Probes probes_{children_, assignment_, payload_ ? payload_->group : std::nullopt};
  JobCalls calls_;
  JobClock clock_{loop_, assignment_.start.settings.unnoticed_hang};
  Freezer freezer_;
  LeaseWatch lease_;
  Checkpointer checkpointer_{loop_, [this](const auto& news) { on_checkpoint_news(news); }};
  std::optional<MemoryWatch> memory_;
  std::optional<UsageWatch> usage_;
  std::optional<os::LeftoverWait> leftovers_;

  os::Fd listener_{kKeeperListenerFd};
  os::Subscription accepting_;
  std::unique_ptr<wire::Link> agent_;
  bool is_recorded_ = false;
  bool is_forgotten_ = false;  ///< The controller has saved the outcome.
  bool is_going_down_ = false;

  std::map<std::string, protocol::RunCommand> commands_for_thaw_;
  std::set<std::string> commands_of_agent_;  ///< The tokens of those that it waits for.
  pid_t script_ = 0;
  Instant script_started_;
  std::optional<Duration> time_limit_ = assignment_.start.spec.time_limit;
  bool is_warned_ = false;
  os::Fd from_child_;  ///< Its StartReport; later, what the log says.
  std::string child_said_;
  StartReport start_report_;
  std::chrono::steady_clock::time_point kill_at_ = std::chrono::steady_clock::time_point::max();
  os::Subscription starting_;
  os::Subscription deadline_;
  os::Subscription polling_;
  os::Subscription marking_;
  os::Subscription next_save_;
  os::Subscription save_deadline_;
};

}  // namespace muster::agent
