#pragma once

#include <set>

#include "agent/checks/monitor.h"
#include "agent/keepers.h"
#include "agent/uplink.h"

namespace muster::agent {

/// Joins the node's checks to its jobs and to the controller. It freezes the jobs itself when a
/// shared disk is nearly full, so that needs no controller.
class Lookout {
 public:
  Lookout(os::EventLoop& loop, os::Children& children, Keepers& keepers, const std::string& name,
          const std::string& folder, const controller::Watch& watch, std::optional<Uplink>& uplink);

  controller::Health health();

  void on(const controller::Watch& watch);
  void on(const controller::Recheck& recheck) { monitor_.recheck(recheck.forgiven); }

  /// Call after the keepers have had each.
  void after_start(controller::RunId run);
  void after_stop(const controller::StopRun& stop);

  /// Passes it on: if the run has failed, behind a fresh look at the node.
  void forward(const controller::Report& report);

 private:
  void send(const controller::FromAgent& message);
  void send_health();
  void on_news();
  void pace_jobs();
  void measure_writers();

  os::Children& children_;
  Keepers& keepers_;
  std::string name_;
  std::optional<Uplink>& uplink_;
  Monitor monitor_;
  std::set<controller::RunId> failed_elsewhere_;
  std::set<std::string> full_disks_;
  std::optional<store::Pace> pace_;
  std::map<JobId, std::uint64_t> bytes_a_second_;
  bool is_measuring_ = false;
};

}  // namespace muster::agent
