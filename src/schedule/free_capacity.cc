#include "schedule/free_capacity.h"

#include <algorithm>
#include <utility>

namespace muster::schedule {
namespace {

resource::Amounts without_cpus(resource::Amounts amounts) {
  amounts.cpus = 0;
  return amounts;
}

}  // namespace

void FreeCapacity::List::add(const Capacity& capacity) {
  if (capacity.free.cpus == 0) return;
  capacities.push_back(capacity);
  cpus += capacity.free.cpus;
}

Capacity& FreeCapacity::List::at(NodeId node) {
  return *std::ranges::lower_bound(capacities, node, {}, &Capacity::node);
}

void FreeCapacity::List::take(const Placement& placement) {
  for (const NodePlacement& share : placement) {
    const auto capacity = std::ranges::lower_bound(capacities, share.node, {}, &Capacity::node);
    if (capacity == capacities.end() || capacity->node != share.node || capacity->free.cpus == 0)
      continue;
    cpus -= std::min(capacity->free.cpus, share.resources.cpus);
    capacity->free -= share.resources;
    if (capacity->free.cpus == 0) ++full;
  }
  if (4 * full <= capacities.size()) return;
  std::erase_if(capacities, [](const Capacity& capacity) { return capacity.free.cpus == 0; });
  full = 0;
}

FreeCapacity::FreeCapacity(const Machine& machine) {
  const bool can_suspend = machine.background_jobs() != 0 && find_background_jobs(machine);
  if (!machine.suspensions().empty()) without_suspended_ = List{};
  for (Capacity capacity : machine.capacities()) {
    const Machine::State state = machine.state(capacity.node);
    if (capacity.free.cpus == 0 || state == Machine::State::kAway) continue;
    if (state == Machine::State::kOpen) add_ready(machine, capacity);
    capacity.cost = cost_of(machine, capacity.node);
    if (can_suspend && state != Machine::State::kAsleep) add_by_suspension(capacity);
    obtainable_.add(capacity);
  }
}

/// Says whether any of them can be suspended.
bool FreeCapacity::find_background_jobs(const Machine& machine) {
  bool can_suspend = false;
  for (const auto& [id, job] : machine.running()) {
    if (!job.is_background) continue;
    if (job.is_leaving) leaving_.insert(id);
    can_suspend = can_suspend || job.is_suspendable;
    for (const NodePlacement& share : job.placement) {
      background_jobs_[share.node].push_back(
          {job.since, id, job.is_suspended ? without_cpus(share.resources) : share.resources,
           job.is_suspendable});
    }
  }
  for (auto& [node, jobs] : background_jobs_) {
    std::ranges::stable_sort(jobs, {}, [](const BackgroundJob& job) {
      return std::pair(job.is_suspendable, job.since);
    });
  }
  return can_suspend;
}

Cost FreeCapacity::cost_of(const Machine& machine, NodeId node) const {
  if (machine.state(node) == Machine::State::kBooting) return Cost::kWait;
  if (machine.state(node) == Machine::State::kAsleep) return Cost::kBoot;
  const auto found = background_jobs_.find(node);
  if (found == background_jobs_.end()) return Cost::kNone;
  const auto is_preempted = [&](const BackgroundJob& one) {
    return leaving_.contains(one.job) || machine.suspensions().contains(one.job);
  };
  return std::ranges::any_of(found->second, is_preempted) ? Cost::kWait : Cost::kPreemption;
}

void FreeCapacity::add_ready(const Machine& machine, Capacity capacity) {
  const std::uint64_t lent = machine.lent_cpus(capacity.node);
  capacity.free.cpus += lent;
  capacity.free -= machine.used_by_background(capacity.node);
  // A job that can start elsewhere should not keep another suspended.
  if (lent != 0) capacity.cost = Cost::kWait;
  ready_.add(capacity);
  if (without_suspended_ && lent == 0) without_suspended_->add(capacity);
}

void FreeCapacity::add_by_suspension(Capacity capacity) {
  if (const auto found = background_jobs_.find(capacity.node); found != background_jobs_.end()) {
    for (const BackgroundJob& one : found->second) {
      if (!leaving_.contains(one.job))
        capacity.free -= one.is_suspendable ? without_cpus(one.resources) : one.resources;
    }
  }
  by_suspension_.add(capacity);
}

void FreeCapacity::make_room(const Capacity& capacity, const NodePlacement& share,
                             std::vector<JobId>& requeued) {
  const auto found = background_jobs_.find(share.node);
  if (found == background_jobs_.end()) return;
  resource::Amounts left = capacity.free;
  left -= share.resources;
  for (const BackgroundJob& one : found->second) {
    if (leaving_.contains(one.job)) continue;
    const resource::Amounts kept = without_cpus(one.resources);
    if (!to_suspend_.contains(one.job) && left.covers(one.resources)) {
      left -= one.resources;
    } else if (one.is_suspendable && left.covers(kept)) {
      left -= kept;
      to_suspend_.insert(one.job);
    } else {
      to_suspend_.erase(one.job);
      leaving_.insert(one.job);
      requeued.push_back(one.job);
    }
  }
}

std::vector<JobId> FreeCapacity::take(const Placement& placement) {
  std::vector<JobId> requeued;
  for (const NodePlacement& share : placement) {
    Capacity& capacity = obtainable_.at(share.node);
    if (capacity.cost == Cost::kBoot) capacity.cost = Cost::kWait;
    make_room(capacity, share, requeued);
  }
  obtainable_.take(placement);
  take_for_background(placement);
  return requeued;
}

void FreeCapacity::take_for_background(const Placement& placement) {
  ready_.take(placement);
  if (without_suspended_) without_suspended_->take(placement);
  by_suspension_.take(placement);
}

}  // namespace muster::schedule
