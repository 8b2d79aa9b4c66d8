#pragma once

#include "agent/attempt_file.h"
#include "agent/meter/order.h"
#include "os/children.h"
#include "verdict/slow/assessment.h"

namespace muster::agent {

/// Has muster-meter watch a running attempt for a few seconds.
class Probes {
 public:
  using Peers = std::vector<MeterOrder::Peer>;
  using OnPrinted = std::function<void(Result<std::string>)>;

  Probes(os::Children& children, const Assignment& assignment, std::optional<std::uint32_t> group)
      : children_(children), assignment_(assignment), group_(group) {}

  /// Of this node alone, or with `peers` of the whole job: see MeterOrder.
  void start(protocol::Probe probe, std::optional<Peers> peers, OnPrinted on_printed);

 private:
  os::Children& children_;
  const Assignment& assignment_;
  std::optional<std::uint32_t> group_;
  int running_ = 0;
};

/// The probe that shows whether a job has hung, and how long before its time limit it is to start.
/// Nothing if the limit is too short for one.
struct LastProbe {
  protocol::Probe probe;
  Duration lead{};
};
std::optional<LastProbe> last_probe_for(Duration time_limit);

/// Adds a hang, which was found before the time limit, to what else is known of the job's failure.
model::FirstFailure with_hang(const std::optional<model::FirstFailure>& failure,
                              model::Verdict hang);

}  // namespace muster::agent
