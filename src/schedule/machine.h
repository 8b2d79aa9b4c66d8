#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "schedule/accounts.h"
#include "schedule/placement.h"

namespace muster::schedule {

/// The nodes, and what the running jobs hold of them.
class Machine {
 public:
  enum class State : std::uint8_t {
    kClosed,  ///< It takes no new job, now or in any plan.
    kOpen,
    kBooting,
    kAsleep,  ///< It can be woken.
    kAway,    ///< It takes no job now, and is expected back so soon that backfill plans with it.
  };

  struct RunningJob {
    Instant until;  ///< By the job's time limit. kNever if it has none.
    Placement placement;
    AccountId account{};
    Instant since;
    bool is_background = false;
    bool is_leaving = false;  ///< It is being preempted.
    bool excludes_other_users = false;
    resource::NamedAmounts licences;
    double rate = 0;  ///< What it is billed, which does not fall as it releases its nodes.
    bool is_suspendable = false;  ///< It is preempted by suspension where that is enough.
    bool is_suspended = false;    ///< It lends its CPUs, and holds all the rest.
    Instant suspend_at = kNever;  ///< When it is to be, or was, suspended.
  };

  /// The parts of a running job that a pass reads for every job. They are side by side, for the
  /// cache.
  struct Summary {
    JobId job{};
    Instant since;
    Instant until;
    Totals held;
    AccountId account{};
    bool is_background = false;
    double rate = 0;
  };

  explicit Machine(std::size_t nodes = 0) : nodes_(nodes) {}

  void set_node(NodeId node, resource::Amounts total, State state, SwitchId at = {},
                resource::Geometry geometry = {});
  void wake_all();

  void occupy(JobId job, RunningJob running_job);
  void release(JobId job);
  void release(JobId job, NodeId node);
  void set_end(JobId job, Instant until);
  void mark_leaving(JobId job) { running_.at(job).is_leaving = true; }

  /// Only for a background job.
  void set_suspension(JobId job, Instant at, bool is_suspended);
  /// The job runs on by the rules that its queue has now, which a reload may have changed.
  void end_suspension(JobId job, const QueuePolicy& queue);

  std::size_t size() const { return nodes_.size(); }
  const std::map<JobId, RunningJob>& running() const { return running_; }
  std::span<const Summary> summaries() const { return summaries_; }
  State state(NodeId node) const;
  const resource::Amounts& total(NodeId node) const;

  /// These two count lent CPUs too, so a node with only a suspended job is not taken for idle.
  const resource::Amounts& used(NodeId node) const;
  const resource::Amounts& used_by_background(NodeId node) const;
  std::uint64_t lent_cpus(NodeId node) const;
  std::vector<JobId> suspended_on(NodeId node) const;

  /// The jobs that are suspended, or are to be.
  const std::set<JobId>& suspensions() const { return suspensions_; }
  std::size_t background_jobs() const { return background_jobs_; }
  std::size_t jobs_that_exclude_users() const { return jobs_that_exclude_users_; }

  /// What the running jobs leave of the site's licences.
  resource::Amounts free_licences(const resource::NamedAmounts& all) const;

  /// For each node, as plans see it: awake, and with no background job. First as it is now, then as
  /// it would be with no job at all.
  std::vector<Capacity> capacities() const;
  std::vector<Capacity> empty_capacities() const;

 private:
  struct Node {
    resource::Amounts total;
    resource::Amounts used;
    resource::Amounts used_by_background;
    std::uint64_t lent_cpus = 0;
    State state = State::kClosed;
    SwitchId at{};
    resource::Geometry geometry;
  };

  void vacate(const NodePlacement& share, JobId id, const RunningJob& job);

  std::vector<Node> nodes_;
  std::map<JobId, RunningJob> running_;
  std::vector<Summary> summaries_;
  std::unordered_map<JobId, std::size_t> summary_of_;
  std::set<JobId> suspensions_;
  std::set<std::pair<NodeId, JobId>> suspended_;
  std::size_t background_jobs_ = 0;
  std::size_t jobs_that_exclude_users_ = 0;
  resource::Amounts held_licences_;
};

}  // namespace muster::schedule
