#pragma once

#include "controller/state/cluster_state.h"
#include "schedule/policy.h"

/// The limits that are checked when a job is submitted or changed, and the words for all limits.
namespace muster::controller {

/// "4 CPUs" or "16 GiB of memory", and then how much of that is held.
std::string describe_most(const resource::Excess& excess);
std::string describe_held(const resource::Excess& excess);

/// "each user", "the group chem" or "the cluster".
std::string describe_subject(const schedule::Limit& limit, const std::string& subject);

/// The longest time limit that the limits allow such a job.
std::optional<Duration> longest_time(const schedule::Policy& policy, const schedule::JobClass& job);

/// How many jobs wait or run under each limit on submitted jobs. It follows `state`, so a check
/// costs the same however many jobs there are.
class SubmittedCounts {
 public:
  SubmittedCounts(const schedule::Policy& policy, ClusterState& state);
  SubmittedCounts(const SubmittedCounts&) = delete;
  SubmittedCounts& operator=(const SubmittedCounts&) = delete;

  /// Call after a change to the policy, or to the groups of a user who has jobs.
  void recount();

  /// Refuses `count` new jobs that would break a limit.
  Result<void> check(UserId user, const model::JobSpec& spec, std::size_t count) const;

  /// Refuses changes that would move too many jobs under a limit.
  Result<void> check(std::span<const std::pair<JobId, model::Revision>> revised) const;

 private:
  /// By a limit's position in the policy, and one of its subjects. None is zero.
  using Counts = std::map<std::pair<std::size_t, std::string>, std::int64_t>;

  void add(Counts& counts, const RequestClass& request, std::int64_t change) const;
  Result<void> check_growth(const Counts& growth) const;

  const schedule::Policy& policy_;
  const ClusterState& state_;
  Counts counts_;
};

}  // namespace muster::controller
