#pragma once

#include <map>
#include <optional>
#include <set>

#include "schedule/machine.h"

namespace muster::schedule {

/// The capacity that a pass has left to give out. Each list has only nodes with CPUs free, so that
/// on a busy cluster a job is tried against few.
class FreeCapacity {
 public:
  explicit FreeCapacity(const Machine& machine);

  /// Where a job can start at once.
  std::span<const Capacity> ready() const { return ready_.capacities; }

  /// The same, without the nodes on which a job is suspended.
  std::span<const Capacity> ready_for_background() const {
    return (without_suspended_ ? *without_suspended_ : ready_).capacities;
  }

  /// Where a job could start once background jobs are suspended. Empty if none can be.
  std::span<const Capacity> obtainable_by_suspension() const { return by_suspension_.capacities; }

  /// Where a job could start once nodes are woken and background jobs are preempted.
  std::span<const Capacity> obtainable() const { return obtainable_.capacities; }
  std::uint64_t obtainable_cpus() const { return obtainable_.cpus; }
  bool is_all_ready() const { return obtainable_.cpus == ready_.cpus && background_jobs_.empty(); }

  /// Takes the capacity. Gives the background jobs that must be requeued for it, except those that
  /// already are.
  std::vector<JobId> take(const Placement& placement);
  void take_for_background(const Placement& placement);

  /// The running background jobs whose CPUs have been taken, and which may keep all the rest.
  const std::set<JobId>& to_suspend() const { return to_suspend_; }

 private:
  struct List {
    std::vector<Capacity> capacities;  ///< In order of node.
    std::uint64_t cpus = 0;
    std::size_t full = 0;

    void add(const Capacity& capacity);
    Capacity& at(NodeId node);
    void take(const Placement& placement);
  };

  struct BackgroundJob {
    Instant since;
    JobId job{};
    resource::Amounts resources;  ///< Without the CPUs that it lends.
    bool is_suspendable = false;
  };

  bool find_background_jobs(const Machine& machine);
  Cost cost_of(const Machine& machine, NodeId node) const;
  void add_ready(const Machine& machine, Capacity capacity);
  void add_by_suspension(Capacity capacity);
  void make_room(const Capacity& capacity, const NodePlacement& share,
                 std::vector<JobId>& requeued);

  List ready_;
  std::optional<List> without_suspended_;  ///< Made only if it may differ from `ready_`.
  List by_suspension_;
  List obtainable_;

  /// Those with the most to lose come first: any that cannot be suspended, and then the oldest.
  std::map<NodeId, std::vector<BackgroundJob>> background_jobs_;
  std::set<JobId> leaving_;
  std::set<JobId> to_suspend_;
};

}  // namespace muster::schedule
