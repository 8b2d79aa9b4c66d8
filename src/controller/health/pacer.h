#pragma once

#include "controller/jobs/attempts.h"

namespace muster::controller {

/// Slows and freezes each running job as the worst-off of its nodes needs, or because it is
/// suspended, and gives the time back.
class Pacer {
 public:
  struct Wanted {
    model::Pace pace = model::Pace::kFull;
    std::string topic;
    std::string why;
    Duration unnoticed{};  ///< For so long it may have been needed already.
  };

  Pacer(ClusterState& state, Nodes& nodes, Attempts& attempts);

  /// `wanted_on` has the nodes on which jobs may not go at full pace, and `stalled` the jobs that
  /// cannot.
  void review(const std::map<std::string, Wanted>& wanted_on,
              const std::map<JobId, Wanted>& stalled, Instant now);

  /// Has each review look at this job, whatever its nodes need.
  void watch(JobId job) { paced_.try_emplace(job, model::Pace::kFull); }

  /// Sends the paces again to a node that may have missed a message.
  void remind(const std::string& node);

  /// Call when a job's attempt is over.
  void forget(JobId job) { paced_.erase(job); }

 private:
  void tell_nodes(const model::Job& job);
  void tell(const model::Job& job, const std::string& node);
  void extend(const model::Job& job, Instant now);
  void log_change(const Wanted& wanted, const std::vector<JobId>& jobs, Instant now);

  ClusterState& state_;
  Nodes& nodes_;
  Attempts& attempts_;

  /// The jobs whose pace has changed in this attempt, each with the pace that its nodes last heard.
  std::map<JobId, model::Pace> paced_;
};

}  // namespace muster::controller
