#pragma once

#include "controller/power/power.h"

namespace muster::controller {

/// Reboots nodes as they become idle, a few at a time. A node counts among those few until it is
/// back and has passed its checks, so a bad update stops there. The orders are saved.
class Reboots {
 public:
  Reboots(const config::Config& config, ClusterState& state, Nodes& nodes, Power& power)
      : config_(config), state_(state), nodes_(nodes), power_(power) {}

  /// Call whenever the nodes have been configured.
  void configure();

  /// A reboot that has begun goes on. Power must be able to switch the node.
  void order(NodeId node, store::RebootOrder order);

  /// Says whether there was an order. A node that is being switched still comes back on.
  bool cancel(NodeId node);

  /// Call before each pass, so that a node is caught between two jobs. Says whether a node has
  /// returned to service.
  bool review(Instant now);

 private:
  store::RebootOrder& edit(NodeId node) {
    return *state_.edit_node(nodes_.record(node).name).reboot;
  }
  bool is_ready_for_reboot(NodeId node) const;
  bool is_back(NodeId node) const;
  void keep_going(NodeId node, Instant now);
  void drain(NodeId node);
  void undrain(NodeId node);
  void finish(NodeId node, Instant now);

  const config::Config& config_;
  ClusterState& state_;
  Nodes& nodes_;
  Power& power_;
  std::set<NodeId> ordered_;
};

}  // namespace muster::controller
