#include "farm/schedule/allocation_policy.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace muster::farm {
namespace {

/// A request that has never worked is probably wrong, and its author still at the terminal. One
/// that has worked is probably meeting an outage, which is worth sitting out.
constexpr Duration kFirstDelay = 250ms;
constexpr Duration kFirstDelayOnceProven = 15s;
constexpr Duration kLongestDelay = 5min;

}  // namespace

void AllocationPolicy::on_accepted(AllocationId id) {
  const auto found = live_.find(id);
  if (found != live_.end() && found->second.state == State::kSubmitting) {
    found->second.state = State::kQueued;
  }
}

void AllocationPolicy::on_refused(AllocationId id) {
  if (live_.erase(id) == 0) return;
  if (live_.empty()) ++failures_;  // Otherwise it may be the site's limit on a user's jobs.
  back_off();
}

void AllocationPolicy::on_node_joined(AllocationId id, std::uint32_t slots) {
  const auto found = live_.find(id);
  if (found == live_.end()) return;
  Allocation& allocation = found->second;
  allocation.state = State::kRunning;
  allocation.last_busy = now_;
  usual_slots_ = std::max(usual_slots_, allocation.slots += slots);
}

void AllocationPolicy::on_task_ended(AllocationId id) {
  const auto found = live_.find(id);
  if (found == live_.end()) return;
  found->second.last_busy = now_;
  if (std::exchange(found->second.was_of_use, true)) return;
  has_ever_worked_ = true;
  failures_ = setbacks_ = 0;
}

bool AllocationPolicy::on_ended(AllocationId id) {
  const auto node = live_.extract(id);
  if (!node || node.mapped().was_of_use) return false;
  ++failures_;
  back_off();
  return true;
}

void AllocationPolicy::back_off() {
  const Duration first = has_ever_worked_ ? kFirstDelayOnceProven : kFirstDelay;
  next_submission_ = now_ + std::min(first * (1 << std::min(setbacks_++, 12U)), kLongestDelay);
}

std::vector<AllocationPolicy::Effect> AllocationPolicy::advance(
    Duration now, std::uint64_t waiting_slots, const std::set<AllocationId>& busy) {
  now_ = now;
  std::vector<Effect> effects;
  std::uint64_t wanted = divide_up(waiting_slots, usual_slots_);
  bool is_submitting = false;
  // The oldest allocations are kept, so that cancelling loses the least time in the queue.
  for (auto entry = live_.begin(); entry != live_.end();) {
    auto& [id, allocation] = *entry;
    if (busy.contains(id)) allocation.last_busy = now;
    is_submitting = is_submitting || allocation.state == State::kSubmitting;
    const bool is_idle =
        allocation.state == State::kRunning && now - allocation.last_busy >= kIdleLimit;
    const bool is_surplus = allocation.state == State::kQueued && wanted == 0;
    if (allocation.state != State::kRunning && wanted != 0) --wanted;
    if (!is_idle && !is_surplus) {
      ++entry;
      continue;
    }
    // Its nodes could take none of the work, and neither may those of the next.
    if (is_idle && waiting_slots != 0 && !allocation.was_of_use) {
      ++failures_;
      back_off();
    }
    effects.emplace_back(Cancel{id});
    entry = live_.erase(entry);
  }
  if (wanted != 0 && live_.size() < most_at_once_ && !is_submitting && !has_stopped() &&
      now >= next_submission_) {
    const AllocationId id{++submitted_};
    live_[id] = {};
    effects.emplace_back(Submit{id});
  }
  return effects;
}

}  // namespace muster::farm
