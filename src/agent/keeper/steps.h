#pragma once

#include "agent/keeper/call_server.h"

namespace muster::agent {

/// An attempt's steps, on its first node: it gives each its share, has it wait for one, and keeps
/// its record until the controller has that.
class Steps {
 public:
  using Caller = CallServer::Caller;
  using Report = std::function<void(const protocol::StepRecords&)>;

  Steps(os::EventLoop& loop, const Assignment& assignment, const protocol::Peers& peers,
        CallServer& server, Report report);

  protocol::JobFacts facts() const;
  bool any_begun() const { return next_number_ != 0; }
  void begin(Caller caller, protocol::BeginStep call);
  void end(Caller caller, const protocol::EndStep& call);
  void on_gone(Caller caller);
  void on(const protocol::StepsTaken& taken);
  void on_node_lost(const std::string& name);

  /// Ends those that still run, as killed. Gives the records that the controller lacks.
  std::vector<model::Step> close();

 private:
  /// Says whether it has had its answer.
  bool try_to_start(Caller caller, const protocol::BeginStep& call);
  void retry_waiting();
  void record(const model::Step& step);
  std::vector<model::Step> unreported() const;

  os::EventLoop& loop_;
  const Assignment& assignment_;
  CallServer& server_;
  Report report_;
  schedule::StepScheduler scheduler_;
  std::map<Caller, protocol::BeginStep> waiting_;  ///< In order of arrival.
  std::map<Caller, model::Step> running_;
  std::map<Caller, os::Subscription> orphans_;
  std::map<std::uint32_t, model::Step> unreported_;
  std::uint32_t next_number_ = 0;
  os::Subscription repeating_;
};

}  // namespace muster::agent
