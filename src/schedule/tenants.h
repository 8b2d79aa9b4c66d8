#pragma once

#include "schedule/accounts.h"
#include "schedule/machine.h"
#include "schedule/queue.h"

namespace muster::schedule {

/// Who has jobs on each node, for the jobs that share nodes only with their owner's others.
class Tenants {
 public:
  Tenants(const Machine& machine, const Accounts& accounts);

  void add(const Placement& placement, AccountId account, bool excludes_other_users);

  /// Those of the nodes that the job may join.
  std::vector<Capacity> open_to(const Demand& demand, std::span<const Capacity> capacities) const;

 private:
  struct Node {
    std::optional<UserId> user;
    bool has_several = false;
    bool is_claimed = false;
  };

  const Accounts& accounts_;
  std::vector<Node> nodes_;
};

}  // namespace muster::schedule
