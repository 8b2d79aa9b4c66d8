#pragma once

#include <string>

#include "client/api.h"
#include "controller/bookings/bookings.h"
#include "controller/care/care.h"
#include "controller/power/power.h"

namespace muster::controller {

/// All of the controller's decisions. Does no I/O, but for reading the archive, and reads no clock.
///
/// After any events the caller saves `changes`, calls `on_saved`, and only then sends the replies
/// and the outbox. If the save fails, it throws this away and makes another from the archive.
class Cluster {
 public:
  Cluster(Config config, const store::Archive& archive, store::Snapshot snapshot, Instant now);

  const Config& config() const { return config_; }
  const Books& books() const { return books_; }
  Result<void> reconfigure(Config config, Instant now);

  /// Each ignores a host that is not a node.
  void on_hello(const std::string& host, const Hello& hello, Instant now);
  void on_report(const std::string& host, const Report& report, Instant now);
  void on_health(const std::string& host, const Health& health, Instant now);
  void on_pace_failed(const std::string& host, const PaceFailed& failed, Instant now);
  void on_disconnected(const std::string& host, Duration quiet_for, Instant now);

  void on_switched(const PowerOrder& order, const Result<bool>& is_on, Instant now);

  /// What the name service says of a user.
  void on_person(const schedule::Person& person, Instant now);

  void on_tick(Duration period, Instant now);

  /// Whether anything has happened that could let a job start.
  bool needs_pass() const { return needs_pass_; }
  void run_pass(Instant now);

  /// When the calendar next calls for one.
  Instant next_pass() const { return decisions_.again_at; }

  store::Changes changes() const { return books_.changes(); }
  void on_saved() { books_.on_saved(); }
  std::vector<Dispatch> take_outbox() { return runs_.take_outbox(); }
  std::vector<PowerOrder> take_power_orders() { return power_.take_orders(); }

  // Most calls of clients are in calls/.
  Result<client::Submitted> on(const Caller& caller, client::Submit call, Instant now);
  Result<client::Done> on(const Caller& caller, const client::Act& call, Instant now);
  Result<client::Done> on(const Caller& caller, const client::Change& call, Instant now);
  Result<client::Done> on(const Caller& caller, const client::MarkNodes& call, Instant now);
  Result<client::StepNoted> on(const Caller& caller, const client::NoteStep& call, Instant now);
  Result<client::Booked> on(const Caller& caller, const client::Book& call, Instant now);
  Result<client::Done> on(const Caller& caller, const client::Unbook& call, Instant now);
  Result<client::BookingList> on(const Caller& caller, const client::ListBookings& call,
                                 Instant now) const;
  Result<client::UsageReport> on(const Caller& caller, const client::ReportUsage& call,
                                 Instant now) const;
  Result<client::Plan> on(const Caller& caller, const client::ShowPlan& call, Instant now) const;
  Result<client::Description> on(const Caller& caller, const client::Describe& call,
                                 Instant now) const;
  Result<client::JobPage> on(const Caller& caller, const client::ListJobs& call, Instant now) const;
  Result<client::Explanation> on(const Caller& caller, const client::Explain& call,
                                 Instant now) const;
  Result<request::Payload> on(const Caller& caller, const client::ShowScript& call,
                              Instant now) const;
  Result<client::NodeList> on(const Caller& caller, const client::ListNodes& call,
                              Instant now) const;
  Result<client::JobSurvey> on(const Caller& caller, const client::SurveyJobs& call,
                               Instant now) const;

  // Those about health and the operations log are in care/calls.cc.
  Result<client::EventPage> on(const Caller& caller, const client::ListEvents& call,
                               Instant now) const;
  Result<client::HealthReport> on(const Caller& caller, const client::ShowHealth& call,
                                  Instant now) const;
  Result<client::Done> on(const Caller& caller, const client::AddNote& call, Instant now);
  Result<client::Done> on(const Caller& caller, const client::CheckNodes& call, Instant now);

  /// The run that the step belongs in, if the caller may start it there.
  Result<RunId> admit_step(const Caller& caller, const client::RunStep& step) const;

  bool runs_job_of(const std::string& host, store::UserId user) const;

 private:
  /// What the names stand for, if it is all the caller's.
  Result<std::vector<IdRange>> own_jobs(const Caller& caller, const client::JobNames& names) const;
  Result<void> complete(store::JobRecord& job) const;
  void start_afresh(Instant now);

  /// Gives whether it made a difference. `job` is as it was before.
  Result<bool> act_on(const Caller& caller, const client::Act& call, const store::JobRecord& job,
                      Instant now);

  Config config_;
  Books books_;
  Nodes nodes_{config_, books_};
  Lobby lobby_{books_, nodes_};
  Runs runs_{config_, books_, nodes_, lobby_};
  Bookings bookings_;
  Power power_{config_, books_, nodes_, runs_};
  Care care_{config_, books_, nodes_, runs_, power_};
  bool needs_pass_ = true;
  bool is_power_due_ = false;
  schedule::Decisions decisions_;  ///< The last pass's.
};

}  // namespace muster::controller
