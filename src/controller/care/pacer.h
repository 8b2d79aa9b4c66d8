#pragma once

#include <map>
#include <set>

#include "controller/jobs/runs.h"

namespace muster::controller {

/// Slows and freezes each running job as the worst-off of its nodes needs, and gives the time back.
class Pacer {
 public:
  struct Wish {
    store::Pace pace{};
    std::string topic;
    std::string why;
  };

  Pacer(Books& books, Nodes& nodes, Runs& runs);

  /// `wishes` has the nodes on which jobs may not go at full pace.
  void review(const std::map<std::string, Wish>& wishes, Instant now);

  /// For a node that may have missed an order.
  void remind(const std::string& node);

  /// Call when a job's attempt is over.
  void close(store::JobRecord& job, Instant now);

 private:
  void set(store::JobRecord& job, const Wish& wish, Instant now);
  void tell(const store::JobRecord& job, const store::Seat& seat);
  void extend(const store::JobRecord& job, Instant now);

  Books& books_;
  Nodes& nodes_;
  Runs& runs_;
  std::set<JobId> paced_;  ///< Now, or at some time in this attempt.
};

/// Makes a copy of a job's record, and the reason that is shown with it, tell of its pace.
void show_pace(store::JobRecord& job, std::string& reason);

}  // namespace muster::controller
