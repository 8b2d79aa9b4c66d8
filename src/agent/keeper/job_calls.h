#pragma once

#include <set>

#include "agent/keeper/probes.h"
#include "agent/keeper/steps.h"
#include "os/children.h"

namespace muster::agent {

/// A keeper's dealings with its job's own commands and with the job's other keepers. None of it
/// needs the controller.
class JobCalls {
 public:
  struct Handlers {
    std::function<void(const protocol::RunCommand&)> run_command;
    std::function<void(const protocol::SignalAttempt&)> signal;
    Steps::Report report_steps;
    std::function<void()> outlive_nodes;
    std::function<void(protocol::MachinesFailed)> on_machines_failed;
    std::function<bool()> is_running;
    std::function<bool()> is_out_of_time;
  };

  JobCalls(os::EventLoop& loop, os::Children& children, const Assignment& assignment,
           protocol::Peers peers, Probes& probes, Handlers handlers);

  Result<void> listen() { return server_.listen_here(); }
  const protocol::KeeperContact& contact() { return server_.contact(); }

  void on(const protocol::CommandEnded& ended);
  void on(const protocol::StepsTaken& taken);
  void on(const protocol::NodesLost& lost);

  /// Has each of the other nodes signal its own processes.
  void signal_peers(int signal, model::SignalTarget target);

  /// On the first node: has every node probe its part.
  void probe_job(const protocol::Probe& probe, Probes::OnPrinted on_printed);

  /// Finds out, for `hang`, whether the job stands still. If it does, it is watched until it ends,
  /// and any work withdraws the finding.
  void look_for_hang(const protocol::Probe& probe);
  void forget_hang() { hang_.reset(); }
  const std::optional<model::Verdict>& hang() const { return hang_; }

  /// The first launch to have failed, with the last.
  const std::optional<model::FirstFailure>& failed_step() const { return failed_step_; }

  /// Gives the records of the steps that the controller lacks.
  std::vector<model::Step> close();

 private:
  using Caller = CallServer::Caller;

  void on_call(Caller caller, protocol::KeeperCall call);
  void on_launch_ended(protocol::LaunchEnded ended);
  void probe_node(Caller caller, const protocol::Probe& probe);
  Probes::Peers other_nodes() const;
  protocol::KeeperReply find_keeper(const std::string& node);
  Steps& steps();

  os::EventLoop& loop_;
  os::Children& children_;
  const Assignment& assignment_;
  protocol::Peers peers_;
  Probes& probes_;
  Handlers handlers_;
  CallServer server_;
  std::optional<Steps> steps_;                    ///< Made for the first srun.
  std::optional<protocol::KeeperContact> first_;  ///< On another node, once it has been introduced.
  std::multimap<std::string, Caller> awaited_;    ///< By the token of the command.
  std::set<std::string> lost_nodes_;
  std::uint32_t launches_ended_ = 0;
  std::optional<model::FirstFailure> failed_step_;
  std::optional<model::Verdict> hang_;
  bool is_closed_ = false;
};

}  // namespace muster::agent
