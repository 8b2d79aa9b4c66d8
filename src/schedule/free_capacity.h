#pragma once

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

  /// Where a job could start once nodes are woken and background jobs are preempted.
  std::span<const Capacity> obtainable() const { return obtainable_.capacities; }
  std::uint64_t obtainable_cpus() const { return obtainable_.cpus; }
  bool is_all_ready() const { return obtainable_.cpus == ready_.cpus && background_jobs_.empty(); }

  /// Takes the capacity. Gives the background jobs that must be preempted for it, except those that
  /// already are.
  std::vector<JobId> take(const Placement& placement);
  void take_for_background(const Placement& placement) { ready_.take(placement); }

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
    resource::Amounts resources;
  };

  List ready_;
  List obtainable_;
  std::map<NodeId, std::vector<BackgroundJob>> background_jobs_;  ///< Oldest first.
  std::set<JobId> leaving_;
};

}  // namespace muster::schedule
