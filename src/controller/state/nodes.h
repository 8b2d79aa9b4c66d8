#pragma once

#include <map>
#include <set>

#include "config/config.h"
#include "controller/state/cluster_state.h"
#include "protocol/cluster_calls.h"
#include "schedule/scheduler.h"

namespace muster::controller {

using schedule::NodeId;

/// Where a node is in being switched. Power keeps it.
struct PowerState {
  enum class Phase : std::uint8_t { kOn, kBeingAsked, kGoingOff, kOff, kGoingOn, kBooting };

  /// Whether the node is off, or on its way from on to off or back.
  bool is_switched() const { return phase != Phase::kOn && phase != Phase::kBeingAsked; }
  bool is_coming_on() const { return phase == Phase::kGoingOn || phase == Phase::kBooting; }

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
    config::NodeConfig config;
    bool is_connected = false;
    bool has_connected = false;  ///< Since this controller started.
    Duration absent_for{};       ///< Counted in ticks, so our own pauses are not held against it.
    std::set<protocol::AttemptId> stale;  ///< It takes no work until these have gone.
    std::string held_for;                 ///< While set, it takes no work and is not woken.
    bool is_being_checked = false;  ///< It is held only for its checks, so plans may count on it.
    bool is_heard_by_witnesses = false;  ///< It is silent, but its jobs are known to run on.
    PowerState power;
    std::optional<protocol::NodeLoad> load;  ///< At its last heartbeat.
    std::uint32_t most_gpus = UINT32_MAX;    ///< Fewer while some have failed.
    protocol::Capabilities lacks;  ///< Those of this release that its agent has not announced.
    std::string instruction_set;   ///< Known only of a node that offers checkpoints.
    Duration old_agent_for{};      ///< It counts as running release 0.1 for this much longer.
  };

  /// `config` may change in place, if `configure` is then called.
  Nodes(const config::Config& config, ClusterState& state) : config_(config), state_(state) {
    configure();
  }

  /// Keeps what is known of each node. The scheduler is made anew, with an empty queue.
  void configure();

  /// Tells the scheduler of a job that holds nodes, and that it did not place itself.
  void occupy(const model::Job& job);

  const ClusterState& state() const { return state_; }
  std::size_t size() const { return nodes_.size(); }
  std::optional<NodeId> find(const std::string& name) const;
  Result<void> check_exist(const Strings& names) const;
  Node& at(NodeId id) { return nodes_.at(number(id)); }
  const Node& at(NodeId id) const { return nodes_.at(number(id)); }
  const store::NodeRecord& record(NodeId id) const { return state_.node(at(id).config.name); }

  /// Call after any change to a node or its record.
  void refresh(NodeId id);

  /// Takes what the node's agent has announced. Says whether that differs from what was known.
  bool set_capabilities(NodeId id, const protocol::Capabilities& announced);

  /// Those that the job needs, and the node lacks.
  protocol::Capabilities lacks_for(NodeId id, const model::JobSpec& spec) const;

  /// Refuses if the node's agent does not take this kind of message.
  Result<void> check_takes(NodeId id, std::string_view kind) const;

  /// `by` is empty if Muster does it, which never replaces an administrator's reason.
  void drain(NodeId id, std::string reason, std::optional<UserId> by);

  resource::Amounts total(NodeId id) const;

  /// One for each GPU, in order: as the site declares them, or else as they were found.
  Strings gpu_types(NodeId id) const;
  bool is_open(NodeId id) const;

  /// Silent for so long that it counts as lost.
  bool is_down(NodeId id) const;

  schedule::Scheduler& scheduler() { return scheduler_; }
  const schedule::Scheduler& scheduler() const { return scheduler_; }
  schedule::Machine& machine() { return scheduler_.machine; }
  const schedule::Machine& machine() const { return scheduler_.machine; }

  // These are in demands.cc and admission.cc.
  std::string group_of(const model::Job& job) const;
  schedule::JobClass class_of(const model::Job& job, const std::string& queue) const;
  schedule::Demand demand_of(const model::Job& job, const std::string& queue) {
    return demand_of(job, queue, scheduler_.accounts);
  }
  schedule::Demand demand_of(const model::Job& job, const std::string& queue,
                             schedule::Accounts& accounts) const;

  /// Says why, if the job could not run even on an idle cluster with every node up.
  Result<void> check_possible(const model::Job& job) const;

  std::vector<protocol::NodeView> views() const;

 private:
  using SetKey = std::tuple<std::string, Strings, Strings, Strings, protocol::Capabilities>;

  resource::Amounts amounts_of(NodeId id, const resource::Amounts& if_unknown) const;
  resource::Geometry geometry_of(NodeId id) const;
  bool counts_memory(const model::Job& job, const std::string& queue) const;
  std::uint64_t least_memory_per_cpu(const schedule::NodeSet& among) const;
  std::shared_ptr<const schedule::NodeSet> allowed_for(const model::Job& job,
                                                       const model::Component& asked,
                                                       const std::string& queue) const;
  schedule::NodeSet find_allowed(const SetKey& key) const;
  schedule::Shape shape_of(const model::Job& job, const std::string& queue) const;
  Result<void> check_queue(const model::Job& job, const std::string& queue) const;
  Result<void> check_names(const model::Component& asked) const;
  Result<void> check_licences(const model::JobSpec& asked) const;
  Result<void> check_policy(const model::Job& job, const schedule::Placement& least) const;
  bool fits_without_checkpoints(model::Job job) const;
  Error explain_misfit(const schedule::Shape& shape,
                       std::span<const schedule::Capacity> capacities) const;

  const config::Config& config_;
  ClusterState& state_;
  std::vector<Node> nodes_;
  std::map<std::string, NodeId> ids_;
  schedule::Scheduler scheduler_{{}, 0};

  /// Jobs that ask for the same nodes share a set, and so a line in the queue.
  mutable std::map<SetKey, std::shared_ptr<const schedule::NodeSet>> sets_;
  mutable std::size_t sweep_sets_at_ = 0;

  /// The elements of an array ask one after another, and their lists can be long.
  mutable std::pair<std::shared_ptr<const model::JobSpec>, std::shared_ptr<const schedule::NodeSet>>
      last_set_;
};

}  // namespace muster::controller
