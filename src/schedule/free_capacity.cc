#include "schedule/free_capacity.h"

#include <algorithm>

namespace muster::schedule {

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
  if (machine.background_jobs() != 0) {
    for (const auto& [job, running_job] : machine.running()) {
      if (!running_job.is_background) continue;
      if (running_job.is_leaving) leaving_.insert(job);
      for (const NodePlacement& share : running_job.placement)
        background_jobs_[share.node].push_back({running_job.since, job, share.resources});
    }
  }
  for (auto& [node, background_jobs] : background_jobs_)
    std::ranges::stable_sort(background_jobs, {}, &BackgroundJob::since);

  for (Capacity capacity : machine.capacities()) {
    const Machine::State state = machine.state(capacity.node);
    if (capacity.free.cpus == 0 || state == Machine::State::kAway) continue;
    if (state == Machine::State::kOpen) {
      Capacity now = capacity;
      now.free -= machine.used_by_background(capacity.node);
      ready_.add(now);
    }
    if (const auto found = background_jobs_.find(capacity.node); found != background_jobs_.end()) {
      const auto is_leaving = [&](const BackgroundJob& background_job) {
        return leaving_.contains(background_job.job);
      };
      capacity.cost =
          std::ranges::any_of(found->second, is_leaving) ? Cost::kWait : Cost::kPreemption;
    }
    if (state == Machine::State::kBooting) capacity.cost = Cost::kWait;
    if (state == Machine::State::kAsleep) capacity.cost = Cost::kBoot;
    obtainable_.add(capacity);
  }
}

std::vector<JobId> FreeCapacity::take(const Placement& placement) {
  std::vector<JobId> preempted;
  for (const NodePlacement& share : placement) {
    Capacity& capacity = obtainable_.at(share.node);
    if (capacity.cost == Cost::kBoot) capacity.cost = Cost::kWait;
    const auto background_jobs = background_jobs_.find(share.node);
    if (background_jobs == background_jobs_.end()) continue;
    // The oldest have the most work to lose, and stay if they still fit.
    resource::Amounts left = capacity.free;
    left -= share.resources;
    for (const BackgroundJob& background_job : background_jobs->second) {
      if (leaving_.contains(background_job.job)) continue;
      if (least_of(left, background_job.resources) == background_job.resources) {
        left -= background_job.resources;
      } else {
        leaving_.insert(background_job.job);
        preempted.push_back(background_job.job);
      }
    }
  }
  obtainable_.take(placement);
  ready_.take(placement);
  return preempted;
}

}  // namespace muster::schedule
