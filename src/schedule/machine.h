#pragma once

#include <map>
#include <vector>

#include "base/instant.h"
#include "schedule/placement.h"

namespace muster::schedule {

/// The nodes, and what the running jobs hold of them.
class Machine {
 public:
  struct Holding {
    Instant until;  ///< By the job's time limit. kNever if it has none.
    Placement placement;
  };

  explicit Machine(std::size_t nodes = 0) : nodes_(nodes) {}

  /// A node that is not open takes no new job, now or in any plan.
  void set_node(NodeId node, Resources total, bool is_open);

  void occupy(JobId job, Holding holding);
  void release(JobId job);
  void release(JobId job, NodeId node);

  const std::map<JobId, Holding>& running() const { return running_; }
  const Resources& used(NodeId node) const;

  /// As they are now, and as they would be with no job running.
  std::vector<Room> rooms() const;
  std::vector<Room> empty_rooms() const;

 private:
  struct Node {
    Resources total;
    Resources used;
    bool is_open = false;
  };

  std::vector<Node> nodes_;
  std::map<JobId, Holding> running_;
};

}  // namespace muster::schedule
