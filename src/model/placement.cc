#include "model/placement.h"

#include <algorithm>
#include <cassert>
#include <map>
#include <utility>

namespace muster::model {

std::vector<std::uint32_t> place(std::uint32_t ranks, std::span<const std::uint32_t> slots,
                                 Mapping mapping) {
  const std::uint32_t most = std::ranges::max(slots);
  assert(most > 0);
  std::vector<std::uint32_t> hosts;
  for (std::uint32_t layer = 0; hosts.size() < ranks; layer = (layer + 1) % most) {
    for (std::uint32_t host = 0; host < slots.size() && hosts.size() < ranks; ++host) {
      if (mapping == Mapping::kBlock) {
        hosts.insert(hosts.end(), slots[host], host);
      } else if (layer < slots[host]) {
        hosts.push_back(host);
      }
    }
  }
  hosts.resize(ranks);
  return hosts;
}

std::vector<std::uint32_t> RankOrder::counts(std::uint32_t ranks) const {
  std::vector<std::uint32_t> counted(hosts.size());
  for (std::uint32_t rank = 0; rank < ranks; ++rank)
    ++counted[host_of_rank[rank % host_of_rank.size()]];
  return counted;
}

RankOrder order_of(const Hosts& mentions, std::uint32_t cpus_per_rank) {
  constexpr std::size_t kLongest = 10'000'000;  // No job has more ranks.
  RankOrder order;
  std::map<std::string_view, std::uint32_t> positions;
  std::uint64_t slots = 0;
  for (std::size_t i = 0; i < mentions.size(); ++i) {
    const std::string& name = mentions[i].name;
    slots += std::max(mentions[i].slots, 1U);
    if (i + 1 < mentions.size() && mentions[i + 1].name == name) continue;
    const auto [position, is_new] = positions.emplace(name, order.hosts.size());
    if (is_new) order.hosts.push_back(name);
    const auto ranks = std::max<std::uint64_t>(std::exchange(slots, 0) / cpus_per_rank, 1);
    order.host_of_rank.resize(std::min(order.host_of_rank.size() + ranks, kLongest),
                              position->second);
  }
  return order;
}

std::optional<std::vector<std::uint32_t>> place(std::uint32_t ranks, const RankOrder& order,
                                                const Strings& present) {
  std::map<std::string_view, std::uint32_t> unused;
  for (std::uint32_t i = 0; i < present.size(); ++i) unused[present[i]] = i;
  const std::vector<std::uint32_t> counts = order.counts(ranks);
  std::vector<std::uint32_t> positions(order.hosts.size());
  std::vector<std::size_t> absent;
  for (std::size_t i = 0; i < order.hosts.size() && counts[i] != 0; ++i) {
    const auto own = unused.extract(order.hosts[i]);
    own ? static_cast<void>(positions[i] = own.mapped()) : absent.push_back(i);
  }
  if (absent.size() > unused.size()) return std::nullopt;
  for (const std::size_t i : absent) positions[i] = unused.extract(unused.begin()).mapped();

  std::vector<std::uint32_t> hosts(ranks);
  for (std::uint32_t rank = 0; rank < ranks; ++rank)
    hosts[rank] = positions[order.host_of_rank[rank % order.host_of_rank.size()]];
  return hosts;
}

}  // namespace muster::model
