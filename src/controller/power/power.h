#pragma once

#include "controller/jobs/attempts.h"

namespace muster::controller {

/// The daemon carries this out, reads the node's state back, and calls `on_switched`.
struct PowerCommand {
  enum class Action : std::uint8_t { kAsk, kOn, kShutDown, kCut };

  std::string node;
  Action action{};
};

/// Switches nodes off and on, a few at a time, and believes only what is read back. Does no I/O and
/// reads no clock. A node that is held (Nodes::Node::held_for) is never switched on. Each action
/// goes into the operations log, and one that fails as an alert.
class Power {
 public:
  Power(const config::Config& config, ClusterState& state, Nodes& nodes, Attempts& attempts)
      : config_(config), state_(state), nodes_(nodes), attempts_(attempts) {}

  /// Call whenever the nodes have been configured.
  void configure(Instant now);

  /// Whether the site has configured a way to switch the node.
  bool can_switch(NodeId node) const;

  /// Whether a power command is under way, or the node is booting.
  bool is_switching(NodeId node) const;

  /// Switches it off whatever it runs. Once it is read back as off its jobs are given up, and so
  /// requeued. It then comes back on as soon as it is not held, which for a node that is not makes
  /// this a power cycle. `why` is as in "it stopped answering".
  void force_off(NodeId node, const std::string& why, Instant now);

  /// Shuts an idle node down in good order, and then switches it on again. Does nothing
  /// while too many commands are under way.
  void restart(NodeId node, const std::string& why, Instant now);

  /// Wakes the nodes that the last pass and the bookings want, and puts idle ones to sleep. Says
  /// whether that could change the next pass.
  bool on_tick(const schedule::Decisions& decisions, Instant now);

  void on_hello(NodeId node, Instant now);
  void on_switched(NodeId node, PowerCommand::Action action, const Result<bool>& is_on,
                   Instant now);

  /// Switches on a node that would not boot, or that an administrator had switched off.
  void on_resumed(NodeId node, Instant now);

  std::vector<PowerCommand> take_commands() { return std::exchange(commands_, {}); }

 private:
  using Phase = PowerState::Phase;
  using Action = PowerCommand::Action;
  using Level = model::LogEntry::Level;

  /// For each node, why it is to be on. Empty if it need not be.
  std::vector<std::string_view> wants(const schedule::Decisions& decisions, Instant now) const;
  bool update(NodeId node, std::string_view wanted_for, Instant now);
  bool may_sleep(NodeId node, Instant now) const;

  void enter(NodeId node, Phase phase, Instant now);
  void issue(NodeId node, Action action, Phase phase, Instant now);
  void on_off(NodeId node, Instant now);
  void on_failed_boot(NodeId node, const std::string& trouble, Instant now);
  void end_sleep(NodeId node, Instant now);
  void log(NodeId node, Level level, const std::string& text, Instant now);

  const config::Config& config_;
  ClusterState& state_;
  Nodes& nodes_;
  Attempts& attempts_;
  std::map<std::string, Action> under_way_;
  std::vector<PowerCommand> commands_;
  Instant next_wake_;
};

}  // namespace muster::controller
