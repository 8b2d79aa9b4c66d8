#include "model/attempt.h"

namespace muster::model {

const Attempt kNoAttempt;

Pace slower_of(Pace a, Pace b) { return std::max(a, b); }

Duration discount(Pace pace, Duration length) {
  return pace == Pace::kFull ? 0ms : pace == Pace::kHalf ? length / 2 : length;
}

Allocation part_of(const Allocation& allocation, std::uint32_t component) {
  Allocation part;
  for (const NodeAllocation& node : allocation) {
    if (node.shares.empty()) part.push_back(node);
    for (const ComponentShare& share : node.shares) {
      if (share.component == component)
        part.push_back({node.node, share.tasks, share.resources, node.is_released});
    }
  }
  return part;
}

Strings nodes_of(const Attempt& attempt) {
  Strings nodes;
  for (const NodeAllocation& part : attempt.allocation) nodes.push_back(part.node);
  return nodes;
}

resource::Amounts resources_of(const Attempt& attempt) {
  resource::Amounts all;
  for (const NodeAllocation& part : attempt.allocation) all += part.resources;
  return all;
}

Duration elapsed(const Attempt& attempt, Instant now) {
  if (!attempt.started) return 0ms;
  const Instant until = attempt.ended.value_or(now);
  return std::max(until - *attempt.started - attempt.pacing.given(until), 0ms);
}

std::optional<double> efficiency(const Attempt& attempt) {
  if (!attempt.ended || !attempt.status) return std::nullopt;
  const double offered = static_cast<double>(resources_of(attempt).cpus) *
                         static_cast<double>(elapsed(attempt, *attempt.ended).count());
  if (offered == 0) return std::nullopt;
  return static_cast<double>(attempt.usage.cpu_time.count()) / offered;
}

}  // namespace muster::model
