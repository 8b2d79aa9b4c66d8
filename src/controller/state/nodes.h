#pragma once

#include <map>
#include <set>

#include "controller/config/config.h"
#include "controller/state/books.h"
#include "schedule/scheduler.h"

namespace muster::controller {

using schedule::NodeId;

/// Where a node is in being switched. Power keeps it.
struct PowerState {
  enum class Phase : std::uint8_t { kOn, kBeingAsked, kGoingOff, kOff, kGoingOn, kBooting };

  Phase phase = Phase::kOn;
  Instant since;  ///< In this phase; while it is on, since it was last needed.
  Instant stays_on_until;
  std::uint32_t failed_boots = 0;
  bool is_known = false;    ///< It has been heard from or asked since the controller started.
  bool comes_back = false;  ///< Even if no work is waiting for it.
  std::string why;
  std::string trouble;
};

/// The nodes: what each has, whether it may take work, and which of them a job may use.
class Nodes {
 public:
  struct Node {
    NodeConfig config;
    bool is_connected = false;
    Duration absent_for{};  ///< Counted in ticks, so our own pauses are not held against it.
    std::set<RunId> stale;  ///< It takes no work until these have gone.
    std::string held_for;   ///< While set, it takes no work and is not woken.
    bool is_being_checked = false;  ///< That is all it is held for, so plans may count on it.
    PowerState power;
    std::uint32_t most_gpus = UINT32_MAX;  ///< Fewer while some have failed.
  };

  /// `config` may change in place, if `configure` is then called.
  Nodes(const Config& config, Books& books) : config_(config), books_(books) { configure(); }

  /// Keeps what is known of each node. The scheduler is made anew, with an empty queue.
  void configure();

  std::size_t size() const { return nodes_.size(); }
  std::optional<NodeId> find(const std::string& name) const;
  Node& at(NodeId id) { return nodes_.at(number(id)); }
  const Node& at(NodeId id) const { return nodes_.at(number(id)); }
  const store::NodeRecord& record(NodeId id) const { return books_.node(at(id).config.name); }

  /// Call after any change to a node or its record.
  void refresh(NodeId id);

  /// `by` is empty if Muster does it, which never replaces a person's reason.
  void drain(NodeId id, std::string reason, std::optional<store::UserId> by);

  schedule::Resources total(NodeId id) const;
  bool is_open(NodeId id) const;

  /// Silent for so long that it counts as lost.
  bool is_down(NodeId id) const;

  schedule::Scheduler& scheduler() { return scheduler_; }
  const schedule::Scheduler& scheduler() const { return scheduler_; }
  schedule::Machine& machine() { return scheduler_.machine; }
  const schedule::Machine& machine() const { return scheduler_.machine; }

  // These three are in demands.cc.
  std::string group_of(const store::JobRecord& job) const;
  schedule::Demand demand_of(const store::JobRecord& job);

  /// Says why, if the job could not run even on an idle cluster with every node up.
  Result<void> check_possible(const store::JobRecord& job) const;

  std::vector<client::NodeView> views() const;

 private:
  using SetKey = std::tuple<std::string, Strings, Strings, Strings>;

  std::shared_ptr<const schedule::NodeSet> allowed_for(const store::JobRecord& job) const;
  schedule::Shape shape_of(const store::JobRecord& job) const;
  Result<void> check_policy(const store::JobRecord& job, const schedule::Placement& least) const;
  Error explain_misfit(const schedule::Shape& shape, std::span<const schedule::Room> rooms) const;

  const Config& config_;
  Books& books_;
  std::vector<Node> nodes_;
  std::map<std::string, NodeId> ids_;
  schedule::Scheduler scheduler_{{}, 0};

  /// So that jobs which ask alike share a set, and with it a line in the queue.
  mutable std::map<SetKey, std::shared_ptr<const schedule::NodeSet>> sets_;
  mutable std::size_t sweep_sets_at_ = 0;
};

/// What the configuration declares of a node, and for the rest what was `found`.
schedule::Resources declared_or(const NodeConfig& node, const schedule::Resources& found);

}  // namespace muster::controller
