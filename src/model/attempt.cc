#include "model/attempt.h"

namespace muster::model {
namespace {

std::optional<double> share_used(const Attempt& attempt, Duration used, std::uint64_t devices) {
  if (!is_measured(attempt)) return std::nullopt;
  const double offered =
      static_cast<double>(devices) *
      static_cast<double>(elapsed(attempt, attempt.sampled.value_or(Instant{})).count());
  if (offered == 0) return std::nullopt;
  return static_cast<double>(used.count()) / offered;
}

}  // namespace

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

bool is_measured(const Attempt& attempt) {
  return attempt.sampled || (attempt.ended && (attempt.status || attempt.usage != Usage{}));
}

std::optional<double> efficiency(const Attempt& attempt) {
  return share_used(attempt, attempt.usage.cpu_time, resources_of(attempt).cpus);
}

std::optional<double> gpu_efficiency(const Attempt& attempt) {
  if (!attempt.usage.gpu_time) return std::nullopt;
  return share_used(attempt, *attempt.usage.gpu_time, resources_of(attempt).gpus);
}

}  // namespace muster::model
