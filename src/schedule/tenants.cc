#include "schedule/tenants.h"

namespace muster::schedule {

Tenants::Tenants(const Machine& machine, const Accounts& accounts)
    : accounts_(accounts), nodes_(machine.size()) {
  for (const auto& [id, job] : machine.running())
    add(job.placement, job.account, job.excludes_other_users);
}

void Tenants::add(const Placement& placement, AccountId account, bool excludes_other_users) {
  const UserId user = accounts_[account].user;
  for (const NodePlacement& share : placement) {
    Node& node = nodes_[number(share.node)];
    node = {user, node.has_several || node.user.value_or(user) != user,
            node.is_claimed || excludes_other_users};
  }
}

std::vector<Capacity> Tenants::open_to(const Demand& demand,
                                       std::span<const Capacity> capacities) const {
  const UserId user = accounts_[demand.account].user;
  std::vector<Capacity> open;
  for (const Capacity& capacity : capacities) {
    const Node& node = nodes_[number(capacity.node)];
    const bool has_others = node.has_several || node.user.value_or(user) != user;
    if (!has_others || (!node.is_claimed && !demand.excludes_other_users)) open.push_back(capacity);
  }
  return open;
}

}  // namespace muster::schedule
