#pragma once

#include <chrono>
#include <map>
#include <memory>

#include "controller/auth/web_auth.h"
#include "controller/calls/submit_filter.h"
#include "controller/cluster.h"
#include "controller/daemon/agent_links.h"
#include "controller/daemon/filter_runner.h"
#include "controller/daemon/mailer.h"
#include "controller/daemon/output_readers.h"
#include "controller/daemon/statistics.h"
#include "controller/daemon/user_directory.h"
#include "controller/daemon/writer_lock.h"
#include "controller/power/power_switch.h"
#include "os/self.h"

namespace muster::controller {

/// The shell around a Cluster: its sockets, its clock and its store. It commits, then acts: all
/// that one iteration of the loop has decided is saved at once, and only then does anyone hear of
/// it.
class Controller {
 public:
  /// What a controller that has a standby needs.
  struct Partner {
    WriterLock& lock;  ///< Held.
    /// Must not return, nor close the queue, whose names are now the other controller's.
    std::function<void()> on_replaced;
  };

  /// Stops the loop when it is told to shut down, has a `failure`, or `should_yield`.
  static Result<std::unique_ptr<Controller>> start(os::EventLoop& loop, os::Children& children,
                                                   const config::Location& location,
                                                   std::optional<Partner> partner = {});

  ~Controller() { confirm_lock(partner_); }

  /// Keeps the running configuration if the file has a fault.
  Result<void> reload();

  /// Connects an agent in this process, and gives its end.
  Result<os::Fd> connect_own_agent();

  const config::Config& config() const { return cluster_->config(); }

  /// Holds back clients until the agent has reported, so that they find this machine's real size.
  bool has_agent() const { return !links_.hosts().empty(); }
  Result<void> listen();

  /// For how long it has had no job and no client.
  Duration idle_for() const { return idle_for_; }
  const std::optional<Error>& failure() const { return failure_; }

  /// No agent can reach it, and the other controller is waiting.
  bool should_yield() const { return should_yield_; }

 private:
  /// A client: of the agent on `host`, or if that is empty of our own socket.
  struct Session {
    std::string host;
    protocol::Channel channel{};
    friend auto operator<=>(const Session&, const Session&) = default;
  };

  struct HeldReply {
    Session session;
    std::string frame;
    bool is_of_new_job = false;
  };

  /// Empty if the reply is to come later.
  template <class Call>
  using Answer = std::optional<Result<typename Call::Reply>>;

  Controller(os::EventLoop& loop, os::Children& children, config::Location location,
             std::unique_ptr<store::Store> store);
  Result<void> load(config::Config config);
  Result<AgentLinks::Keys> read_keys(const config::Config& config) const;

  void send_settings(const std::string& host);
  Result<void> admit(const std::string& host, const protocol::Hello& hello);
  void on_agent_message(const std::string& host, const protocol::FromAgent& message);
  void on_agent_gone(const std::string& host, Duration quiet_for);
  void on_switched(const PowerCommand& command, const Result<bool>& is_on);
  void on_tick();
  void watch_isolation();
  Result<void> check_disk_space();
  static void confirm_lock(const std::optional<Partner>& partner);
  void give_up(Error why);

  // These are in sessions.cc.
  void on_call(const Session& session, UserId user, std::string_view frame);
  void answer(const Session& session, const Caller& caller, protocol::Call call);
  void perform(const Session& session, const Caller& caller, protocol::Call call,
               const Strings& filter_messages = {});
  void on_looked_up(UserId user, const std::optional<schedule::UserInfo>& info);
  Answer<protocol::Submit> serve(const Session&, const Caller&, protocol::Submit&);
  Answer<protocol::Wait> serve(const Session&, const Caller&, protocol::Wait&);
  Answer<protocol::RunCommand> serve(const Session&, const Caller&, protocol::RunCommand&);
  Answer<protocol::ProbeJob> serve(const Session&, const Caller&, protocol::ProbeJob&);
  Answer<protocol::ReadOutput> serve(const Session&, const Caller&, protocol::ReadOutput&);
  static Answer<protocol::WithToken> serve(const Session&, const Caller&, protocol::WithToken&);
  Answer<protocol::ReadBackup> serve(const Session&, const Caller&, protocol::ReadBackup&);
  Answer<protocol::Reload> serve(const Session&, const Caller&, protocol::Reload&);
  Answer<protocol::ShutDown> serve(const Session&, const Caller&, protocol::ShutDown&);
  Answer<protocol::ShowStatistics> serve(const Session&, const Caller&, protocol::ShowStatistics&);
  Answer<protocol::ResetStatistics> serve(const Session&, const Caller&,
                                          protocol::ResetStatistics&);
  void answer_waiters();
  void reply(const Session& session, const protocol::Reply& reply);
  void deliver(const Session& session, std::string frame);
  void forget(const Session& session);

  // These are in filtering.cc.
  void filter(const Session& session, const Caller& caller, FilteredCall call);
  void on_filtered(const Session& session, const Caller& caller, FilteredCall call,
                   const Result<std::string>& printed);
  void report_filter_failure(const Error& error, UserId user);

  void send(store::Mail mail) { (mail.is_alert ? alerter_ : mailer_).add(std::move(mail)); }
  void flush_soon();
  void flush();
  void run_pass();
  void recover(const Error& error);

  os::EventLoop& loop_;
  config::Location location_;
  std::unique_ptr<store::Store> store_;
  std::optional<Cluster> cluster_;
  Mailer mailer_;
  Mailer alerter_;  ///< It is separate, so that no alert waits behind the jobs' mail.
  UserDirectory directory_;
  PowerSwitch power_switch_;
  AgentLinks links_;
  std::optional<protocol::ClientListener> listener_;
  std::optional<WebAuth> web_auth_;
  OutputReaders output_readers_;
  FilterRunner filter_runner_;
  StatisticsCounter statistics_{os::now()};

  std::vector<HeldReply> replies_;  ///< They wait until their changes are on disk.
  std::map<Session, std::vector<JobId>> waiters_;
  std::map<Session, protocol::RunCommand> commands_;
  std::map<Session, std::pair<Caller, protocol::Call>> awaiting_look_up_;
  std::map<Session, std::uint64_t> reads_;
  std::uint64_t last_read_ = 0;
  std::map<Session, FilterRunner::Ticket> filtering_;
  Instant next_filter_alert_;

  std::chrono::steady_clock::time_point next_pass_;
  Duration up_for_{};
  Duration idle_for_{};
  bool is_flush_due_ = false;
  bool is_stopping_ = false;
  std::optional<Error> failure_;
  std::optional<Partner> partner_;
  bool should_yield_ = false;
  bool has_had_agents_ = false;
  Duration alone_for_{};
  std::set<std::string> rejected_;
  bool is_disk_full_ = false;
  bool has_met_old_client_ = false;
  os::Subscription pass_timer_;
  os::Subscription ticking_;
  os::Subscription marking_;
  os::Subscription pruning_;
};

}  // namespace muster::controller
