#pragma once

#include <set>

#include "protocol/agent_messages.h"

namespace muster::agent {

/// The pace that a node's own checks call for: all of its jobs are frozen while a shared disk is
/// nearly full, and one that is found blocked while a mount hangs is stalled until none does.
class NodePace {
 public:
  void on_readings(std::span<const health::Reading> readings);
  void on_blocked(protocol::AttemptId id);

  bool has_hung_mount() const { return !hung_mounts_.empty(); }
  bool is_stalled(protocol::AttemptId id) const { return stalled_.contains(id); }
  std::map<JobId, std::string> stalled_jobs() const;

  /// Nothing until every disk has been looked at, since an earlier agent may have frozen the jobs.
  std::optional<model::Pace> for_all() const { return for_all_; }

  /// What the keepers of `running`, which are all of the node's attempts, have yet to be told.
  [[nodiscard]] std::vector<protocol::SetPace> take_orders(
      std::span<const protocol::AttemptId> running);

 private:
  std::set<std::string> full_disks_;
  Strings hung_mounts_;
  std::set<protocol::AttemptId> stalled_;
  std::optional<model::Pace> for_all_;
  std::optional<std::map<protocol::AttemptId, model::Pace>> told_;
};

}  // namespace muster::agent
