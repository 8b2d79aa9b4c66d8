#include "model/placement.h"

#include <algorithm>
#include <cassert>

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

}  // namespace muster::model
