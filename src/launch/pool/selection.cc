#include "launch/pool/selection.h"

#include <algorithm>

namespace muster::launch {

Selection select_hosts(const HostRequirement& need, std::span<const Candidate> candidates) {
  Selection selection;
  std::uint64_t capacity = 0;
  const auto has_all_hosts = [&] { return selection.hosts.size() >= need.hosts; };
  const auto is_enough = [&] {
    if (need.ranks == 0) return has_all_hosts() && capacity > 0;
    return capacity >= need.ranks || (need.oversubscribe && has_all_hosts());
  };
  const std::size_t hosts_wanted = need.spread ? std::min(need.ranks, need.hosts) : 0;

  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (is_enough() && selection.hosts.size() >= hosts_wanted) break;
    if (has_all_hosts() && selection.hosts.size() == i) break;
    if (candidates[i].is_out) continue;
    selection.hosts.push_back(id_at<HostId>(i));
    capacity += candidates[i].capacity;
  }
  selection.is_enough = is_enough();
  return selection;
}

}  // namespace muster::launch
