#pragma once

#include "controller/state/nodes.h"
#include "protocol/statistics_calls.h"

namespace muster::controller {

/// Looks at the nodes once a minute, and records by the hour what they had to offer.
class CapacityLog {
 public:
  CapacityLog(ClusterState& state, const Nodes& nodes) : state_(state), nodes_(nodes) {}

  void on_tick(Duration period, Instant now);
  protocol::CapacityReport report(const protocol::ReportCapacity& call, Instant now) const;

 private:
  model::CapacityRecord sample(Duration length, Instant now) const;

  ClusterState& state_;
  const Nodes& nodes_;
  Duration unrecorded_{};
};

}  // namespace muster::controller
