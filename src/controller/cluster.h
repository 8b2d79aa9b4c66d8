#pragma once

#include <string>

#include "controller/bookings/bookings.h"
#include "controller/health/health_manager.h"
#include "controller/jobs/leases.h"
#include "controller/jobs/recovery.h"
#include "controller/power/reboots.h"
#include "controller/state/capacity_log.h"
#include "controller/state/limits.h"
#include "protocol/calls.h"

namespace muster::controller {

/// All of the controller's decisions. Does no I/O, but for reading the archive, and reads no clock.
///
/// After any events the caller saves `changes`, calls `on_saved`, and only then sends the replies
/// and the outbox. If the save fails, it throws this away and makes another from the archive.
class Cluster {
 public:
  Cluster(config::Config config, const store::Archive& archive, store::Snapshot snapshot,
          Instant now);

  const config::Config& config() const { return config_; }
  const ClusterState& state() const { return state_; }
  Result<void> reconfigure(config::Config config, Instant now);

  protocol::HostSettings settings_for(const std::string& host) const;

  /// Refuses an agent that knows of jobs that this queue lacks.
  Result<void> admit(const protocol::Hello& hello) const { return recovery_.admit(hello); }

  /// Whether it waits for the nodes to report after a restore, and so takes no job.
  bool is_recovering() const { return recovery_.is_collecting(); }

  /// Takes any message but those that concern a client: Relay and CommandEnded.
  void on_message(const std::string& host, const protocol::FromAgent& message, Instant now);

  /// Adds to the operations log what only the daemon knows.
  void log(model::LogEntry entry) { state_.log(std::move(entry)); }

  /// A host may be a node or a login host.
  void on_hello(const std::string& host, const protocol::Hello& hello, Instant now);
  void on_report(const std::string& host, const protocol::Report& report, Instant now);
  void on_health(const std::string& host, const protocol::HealthStatus& health, Instant now);
  void on_disconnected(const std::string& host, Duration quiet_for, Instant now);

  /// An agent of release 0.1 has tried to connect. Its node is alive, so its jobs are left alone.
  void on_old_agent(const std::string& host, Instant now);

  void on_switched(const PowerCommand& command, const Result<bool>& is_on, Instant now);

  /// What the name service says of a user.
  void on_user_info(const schedule::UserInfo& user_info, Instant now);

  void on_tick(Duration period, Instant now);

  /// Whether anything has happened that could let a job start.
  bool needs_pass() const { return needs_pass_ && !is_recovering(); }
  void run_pass(Instant now);

  /// When the calendar next calls for a scheduling pass.
  Instant next_pass() const { return decisions_.again_at; }

  const schedule::Decisions& last_pass() const { return decisions_; }
  std::size_t queue_length() const { return nodes_.scheduler().queue.size(); }

  store::Changes changes() const { return state_.changes(); }
  void on_saved() { state_.on_saved(); }
  std::vector<Dispatch> take_outbox() { return attempts_.take_outbox(); }
  std::vector<PowerCommand> take_power_commands() { return power_.take_commands(); }

  // Clients' calls, each of which must have been authorised (auth/authorise.h). A call with a Reply
  // that is not here needs I/O, and so is the daemon's.

  // In calls/submit.cc.
  Result<protocol::Submitted> on(const Caller&, protocol::Submit, Instant now);

  // In calls/change.cc.
  Result<protocol::Done> on(const Caller&, const protocol::ChangeJobs&, Instant now);
  Result<protocol::Done> on(const Caller&, const protocol::ShiftTimeLimits&, Instant now);

  // In calls/actions.cc.
  Result<protocol::Done> on(const Caller&, const protocol::CancelJobs&, Instant now);
  Result<protocol::Done> on(const Caller&, const protocol::HoldJobs&, Instant now);
  Result<protocol::Done> on(const Caller&, const protocol::ReleaseJobs&, Instant now);
  Result<protocol::Done> on(const Caller&, const protocol::ForceJobs&, Instant now);
  Result<protocol::Done> on(const Caller&, const protocol::RequeueJobs&, Instant now);
  Result<protocol::Done> on(const Caller&, const protocol::SignalJobs&, Instant now);
  Result<protocol::Done> on(const Caller&, const protocol::SuspendJobs&, Instant now);
  Result<protocol::Done> on(const Caller&, const protocol::ResumeJobs&, Instant now);
  Result<protocol::Done> on(const Caller&, const protocol::EndAllocation&, Instant now);

  // In calls/steps.cc.

  /// The attempt that the command belongs in, if it can be started there now.
  Result<protocol::AttemptId> admit_command(const protocol::RunCommand& call) const;

  // In calls/profile.cc.
  Result<protocol::JobProfile> on(const Caller&, const protocol::ShowProfile&, Instant now);

  /// The command that stands for the probe while it is awaited, on the job's first node.
  Result<protocol::RunCommand> admit_probe(const protocol::ProbeJob& call) const;

  // In calls/listings.cc and calls/explain.cc.
  Result<protocol::JobPage> on(const Caller&, const protocol::ListJobs&, Instant now) const;
  Result<protocol::JobSurvey> on(const Caller&, const protocol::SurveyJobs&, Instant now) const;
  Result<protocol::Script> on(const Caller&, const protocol::ShowScript&, Instant now) const;
  Result<protocol::Explanation> on(const Caller&, const protocol::Explain&, Instant now) const;
  Result<protocol::Plan> on(const Caller&, const protocol::ShowPlan&, Instant now) const;
  Result<protocol::ExpectedStart> on(const Caller&, const protocol::TestSubmit&, Instant now) const;

  // In calls/site.cc, calls/mark_nodes.cc and calls/mark_queues.cc.
  Result<protocol::Description> on(const Caller&, const protocol::Describe&, Instant now) const;
  Result<protocol::NodeList> on(const Caller&, const protocol::ListNodes&, Instant now) const;
  Result<protocol::UsageReport> on(const Caller&, const protocol::ReportUsage&, Instant now) const;
  Result<protocol::CapacityReport> on(const Caller&, const protocol::ReportCapacity&,
                                      Instant now) const;
  Result<protocol::BookingList> on(const Caller&, const protocol::ListBookings&, Instant now) const;
  Result<protocol::Booked> on(const Caller&, const protocol::Book&, Instant now);
  Result<protocol::Done> on(const Caller&, const protocol::Unbook&, Instant now);
  Result<protocol::Done> on(const Caller&, const protocol::MarkNodes&, Instant now);
  Result<protocol::Done> on(const Caller&, const protocol::RebootNodes&, Instant now);
  Result<protocol::Done> on(const Caller&, const protocol::CancelReboots&, Instant now);
  Result<protocol::Done> on(const Caller&, const protocol::MarkQueues&, Instant now);

  // In calls/health.cc.
  Result<protocol::EventPage> on(const Caller&, const protocol::ListEvents&, Instant now) const;
  Result<protocol::HealthReport> on(const Caller&, const protocol::ShowHealth&, Instant now) const;
  Result<protocol::Done> on(const Caller&, const protocol::AddNote&, Instant now);
  Result<protocol::Done> on(const Caller&, const protocol::CheckNodes&, Instant now);

 private:
  /// Says whether it made a difference to the job.
  using Action = std::function<Result<bool>(const model::Job&)>;

  /// What is to be changed in one job. Jobs that share a spec must get the same.
  using ChangeFor = std::function<Result<model::SpecChange>(const model::Job&)>;
  using Revisions = std::vector<std::pair<JobId, model::Revision>>;

  /// What a connected agent has said of its host.
  struct AgentFacts {
    std::string version;
    std::uint64_t config_digest = 0;
  };

  void start_afresh(Instant now);
  void greet(const std::string& host, const protocol::Hello& hello, Instant now);
  void on_recollection(const std::string& host, const protocol::Recollection& recollection,
                       Instant now);
  void on_unsupported(const std::string& host, const protocol::Unsupported& answer, Instant now);
  void check_silent_nodes(Duration period, Instant now);
  void follow_suspensions(Instant now);

  void settle_qos(model::JobSpec& spec, UserId owner) const;
  Result<void> complete(model::JobSpec& spec, model::Job job) const;
  Result<void> keep_possible_queues(model::JobSpec& spec, model::Job job) const;
  Result<void> check_job_limits(UserId user, std::size_t more) const;
  Result<std::vector<model::Dependency>> check_submission(model::JobSpec& spec, UserId user,
                                                          Instant now) const;
  Strings warnings_for(const model::Job& job, Instant now);
  Result<model::Revision> revise(const model::Job& job, model::SpecChange change) const;
  Result<protocol::Done> change_jobs(const Caller& caller, const model::JobNames& names,
                                     const std::vector<model::SpecChange::Part>& parts,
                                     const std::vector<model::Dependency>& unmet,
                                     const ChangeFor& change_for, Instant now);

  // In calls/running_limits.cc.
  Result<model::Revision> revise_running(const Caller& caller, const model::Job& job,
                                         std::optional<Duration> limit) const;
  Result<void> check_owners_extensions(const Revisions& revised, Instant now);

  /// An array counts as refused only if the action suits none of its elements.
  Result<protocol::Done> act_on_each(const model::JobNames& names, const Action& act);
  Result<bool> set_hold(const Caller& caller, const model::Job& job, bool holds, Instant now);
  Result<void> check_has_stopped(const model::Job& job) const;
  Result<void> check_revivable(const model::Job& job) const;

  Result<const model::Job*> running_job(const model::JobName& name) const;
  void add_forecast(protocol::Explanation& explanation, Instant now) const;

  config::Config config_;
  ClusterState state_;
  SubmittedCounts submitted_{config_.policy, state_};
  Nodes nodes_{config_, state_};
  PendingJobs pending_{state_, nodes_};
  Attempts attempts_{config_, state_, nodes_, pending_};
  Leases leases_{config_, state_, nodes_, attempts_};
  Recovery recovery_{config_, state_, nodes_, attempts_};
  Bookings bookings_;
  CapacityLog capacity_{state_, nodes_};
  Power power_{config_, state_, nodes_, attempts_};
  Reboots reboots_{config_, state_, nodes_, power_};
  HealthManager health_{config_, state_, nodes_, attempts_, power_};
  std::map<std::string, AgentFacts> agents_;
  bool needs_pass_ = true;
  bool is_power_due_ = false;
  schedule::Decisions decisions_;  ///< The last pass's.
};

/// "job 12 is running, and " `rule`.
tl::unexpected<Error> wrong_state(const model::Job& job, std::string_view rule);

}  // namespace muster::controller
