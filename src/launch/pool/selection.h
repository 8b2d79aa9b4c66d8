#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/ids.h"

namespace muster::launch {

/// What a job needs of its hosts.
struct HostRequirement {
  std::uint32_t ranks = 0;  ///< 0 for as many as `hosts` hosts have room for.
  std::uint32_t hosts = 0;  ///< How many are not held back as spares.
  bool spread = false;      ///< It would rather use many hosts than fill few.
  bool oversubscribe = false;
};

struct Candidate {
  std::uint32_t capacity = 0;  ///< In ranks.
  bool is_out = false;
};

struct Selection {
  std::vector<HostId> hosts;
  bool is_enough = false;
};

/// Takes hosts in their order, passing over those that are out, until the need is met. A held-back
/// spare is taken only if some host was passed over.
Selection select_hosts(const HostRequirement& need, std::span<const Candidate> candidates);

}  // namespace muster::launch
