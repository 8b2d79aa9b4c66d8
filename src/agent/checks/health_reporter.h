#pragma once

#include <set>

#include "agent/checks/monitor.h"
#include "agent/checks/node_pace.h"
#include "agent/keepers.h"
#include "agent/uplink.h"

namespace muster::agent {

/// Joins the node's checks to its jobs and to the controller. It sets their pace itself when a
/// shared disk is nearly full or hangs, so that needs no controller.
class HealthReporter {
 public:
  HealthReporter(os::EventLoop& loop, os::Children& children, Keepers& keepers,
                 const std::string& name, const std::string& folder, const protocol::Watch& watch,
                 std::optional<Uplink>& uplink);

  protocol::HealthStatus health();

  void on(const protocol::Watch& watch);
  void on(const protocol::Recheck& recheck) { monitor_.recheck(recheck.forgiven); }

  /// Call each of these after the keepers have handled the message.
  void after_start();
  void after_stop(const protocol::StopAttempt& stop);

  /// Sends the report to the controller. If the attempt has failed, it first checks the node again.
  void forward(const protocol::Report& report);

 private:
  void send(const protocol::FromAgent& message);
  void send_health();
  void on_change();
  void pace_jobs();
  void measure_writers();
  void look_for_stalls();

  os::Children& children_;
  Keepers& keepers_;
  std::string name_;
  std::optional<Uplink>& uplink_;
  Monitor monitor_;
  std::set<protocol::AttemptId> failed_elsewhere_;
  NodePace pace_;
  bool looks_for_stalls_ = false;
  std::map<JobId, std::uint64_t> bytes_a_second_;
  bool is_measuring_ = false;
};

}  // namespace muster::agent
