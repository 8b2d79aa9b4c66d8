#pragma once

#include "controller/runs.h"

namespace muster::controller {

/// For the shell: switch the node, read its state back, and call `Power::on_switched`.
struct PowerOrder {
  std::string node;
  bool to_on = false;
};

/// Switches nodes off and on, a few at a time, and believes only what is read back. Does no I/O and
/// reads no clock. A node that is held (Nodes::Node::held_for) is never switched on. Each action
/// goes into the operations log, and one that fails as an alert.
class Power {
 public:
  Power(const Config& config, Books& books, Nodes& nodes, Runs& runs);

  /// Whether the site has said how.
  bool can_switch(NodeId node) const;

  /// Whether an order is under way, or the node is booting.
  bool is_switching(NodeId node) const;

  /// Switches it off whatever it runs. Once it is read back as off its jobs are given up, and so
  /// requeued. It then comes back on as soon as it is not held, unless it is off for lack of work.
  /// This is a power cycle for a node that is not held. `why` is as in "it stopped answering".
  void force_off(NodeId node, const std::string& why, Instant now);
};

}  // namespace muster::controller
