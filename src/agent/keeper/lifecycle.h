#pragma once

#include <variant>

#include "protocol/agent_messages.h"

namespace muster::agent {

/// A keeper's decisions. It does no I/O and reads no clock: the keeper performs the effects in
/// order.
///
///     preparing --> starting --> running --> emptying --> closing --> done
///         |             |                       ^            ^
///         |             +-----------------------+            |
///         +--------------------------------------------------+
///
/// A script starts at most once, and never without a lease. A job that could be requeued is frozen
/// while it has none, and is then never given time to tidy up.
///
/// A job with checkpoints that must leave its node runs on until one is whole, or until its time
/// for that is over. Only then is it stopped.
class Lifecycle {
 public:
  using Kind = protocol::Outcome::Kind;

  struct Role {
    protocol::AttemptId id;
    bool is_first = false;
    bool runs_script = false;
    bool may_be_requeued = false;
    Duration kill_after{};
    std::optional<model::CheckpointRequest> checkpoint;
    Duration time_to_save{};  ///< At the time limit.
  };

  struct StartScript {};
  struct StartClock {};
  struct AwaitLeftovers {};
  /// SIGTERM now, and SIGKILL after `grace`. A later one can only bring that forward.
  struct EndProcesses {
    Duration grace{};
    bool is_repeated = false;
  };
  struct KeepPace {
    model::Pace pace{};
  };
  /// Run the epilog and tidy up, and then call `on_closed`.
  struct Close {};
  struct SendReport {};
  /// Ask for a checkpoint, and then call `on_saved` or `on_save_failed`.
  struct Save {
    bool is_final = false;
  };
  /// Call `on_save_due` after `pause`, in place of any such call that was awaited.
  struct AwaitSave {
    Duration pause{};
  };
  /// Call `on_save_overdue` after `limit`.
  struct LimitSave {
    Duration limit{};
  };
  using Effect = std::variant<StartScript, StartClock, AwaitLeftovers, EndProcesses, KeepPace,
                              Close, SendReport, Save, AwaitSave, LimitSave, protocol::Thawed,
                              protocol::CheckpointNews>;
  using Effects = std::vector<Effect>;

  explicit Lifecycle(Role role) : role_(std::move(role)) {}

  /// Takes the place of all that comes before emptying, for an attempt whose keeper has died.
  [[nodiscard]] Effects on_orphaned(std::optional<Instant> last_alive);

  [[nodiscard]] Effects on_prepared();
  [[nodiscard]] Effects on_started();
  [[nodiscard]] Effects on_refused(Kind kind, const std::string& problem);
  [[nodiscard]] Effects on_script_exit(ExitStatus status, Instant now);
  [[nodiscard]] Effects on_leftovers_over(std::string killed);
  [[nodiscard]] Effects on_time_limit();
  [[nodiscard]] Effects on_shutdown();
  [[nodiscard]] Effects on_lease(bool holds, Duration now);
  [[nodiscard]] Effects on_outlives_nodes();
  [[nodiscard]] Effects on(const protocol::StopAttempt& stop_order);
  [[nodiscard]] Effects on(const protocol::SetPace& told);

  [[nodiscard]] Effects on_vacate();
  [[nodiscard]] Effects on_save_due();
  [[nodiscard]] Effects on_saved(bool is_final, Instant now);
  [[nodiscard]] Effects on_save_failed(bool is_final, const std::string& problem);
  [[nodiscard]] Effects on_save_overdue();

  /// A launch in the script blames the machines.
  [[nodiscard]] Effects on_launch_failed(protocol::MachinesFailed failure);
  /// The keeper itself has seen the node fail the job.
  [[nodiscard]] Effects on_node_failed(protocol::MachinesFailed failure);

  /// No process is left, or none that can be killed.
  void on_empty() { phase_ = Phase::kClosing; }
  [[nodiscard]] Effects on_closed();

  bool is_under_way() const { return phase_ == Phase::kStarting || phase_ == Phase::kRunning; }
  bool is_ready() const { return is_ready_; }
  bool is_done() const { return phase_ == Phase::kDone; }

  /// Nothing while there is no news that the controller waits for.
  std::optional<protocol::Report> report() const;

  /// The keeper adds what it has measured.
  protocol::Outcome& outcome() { return outcome_; }

 private:
  enum class Phase : std::uint8_t { kPreparing, kStarting, kRunning, kEmptying, kClosing, kDone };

  /// Why the job must leave its node.
  enum class Cause : std::uint8_t { kOrder, kTimeLimit, kShutdown };

  bool is_fenced() const { return role_.may_be_requeued && !has_lease_; }
  Effects start_when_leased();
  Effects stop(Duration grace);
  Effects close();
  bool can_save() const;
  Effects leave(Cause cause, Duration time_to_save);
  Effects stop_for(Cause cause, Duration grace);
  Effects save(bool is_final);
  Effects after_save(const std::string& problem);
  KeepPace pace() const;

  Role role_;
  Phase phase_ = Phase::kPreparing;
  protocol::Outcome outcome_;
  bool has_lease_ = false;
  bool is_prepared_ = false;  ///< It waits only for a lease to start.
  bool is_unwanted_ = false;  ///< It was told to stop before it had started.
  bool is_ready_ = false;
  bool awaits_leftovers_ = false;
  bool outlives_nodes_ = false;
  bool has_been_fenced_ = false;
  std::optional<Duration> fenced_since_;
  model::Pace controllers_pace_{};
  model::Pace agents_pace_{};
  bool is_ending_ = false;  ///< The job is ending on another node, and must not be frozen.
  std::optional<Cause> leaving_for_;
  bool is_saving_ = false;
  bool is_saving_finally_ = false;
  std::optional<std::string> last_problem_;  ///< Of the last checkpoint. Empty for a success.
};

}  // namespace muster::agent
