#pragma once

#include <map>
#include <set>

#include "controller/books.h"
#include "controller/config.h"
#include "schedule/machine.h"
#include "schedule/queue.h"

namespace muster::controller {

using schedule::NodeId;

/// The nodes: what each has, whether it may take work, and which of them a job may use.
class Nodes {
 public:
  struct Node {
    NodeConfig config;
    bool is_connected = false;
    Duration absent_for{};  ///< Counted in ticks, so our own pauses are not held against it.
    std::set<RunId> stale;  ///< It takes no work until these have gone.
    std::string held_for;   ///< While set, it takes no work and is not woken.
  };

  /// `config` may change in place, if `configure` is then called.
  Nodes(const Config& config, Books& books) : config_(config), books_(books) { configure(); }

  /// Keeps what is known of each node. Demands made before are void.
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

  schedule::Machine& machine() { return machine_; }
  const schedule::Machine& machine() const { return machine_; }

  /// Null if there is none of that name.
  const QueueConfig* queue(const std::string& name) const;
  schedule::Demand demand_of(const store::JobRecord& job) const;

  /// Says why, if the job could not run even on an idle cluster with every node up.
  Result<void> check_possible(const store::JobRecord& job) const;

  std::vector<client::NodeView> views() const;

 private:
  using SetKey = std::tuple<std::string, Strings, Strings, Strings>;

  std::shared_ptr<const schedule::NodeSet> allowed_for(const store::JobRecord& job) const;
  Error explain_misfit(const schedule::Shape& shape, std::span<const schedule::Room> rooms) const;

  const Config& config_;
  Books& books_;
  std::vector<Node> nodes_;
  std::map<std::string, NodeId> ids_;
  schedule::Machine machine_;

  /// So that jobs which ask alike share a set, and with it a line in the queue.
  mutable std::map<SetKey, std::shared_ptr<const schedule::NodeSet>> sets_;
  mutable std::size_t sweep_sets_at_ = 0;
};

}  // namespace muster::controller
