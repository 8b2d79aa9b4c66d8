#include "schedule/free_capacity.h"

#include <algorithm>

namespace muster::schedule {

void FreeCapacity::List::add(const Capacity& room) {
  if (room.free.cpus == 0) return;
  capacities.push_back(room);
  cpus += room.free.cpus;
}

Capacity& FreeCapacity::List::at(NodeId node) {
  return *std::ranges::lower_bound(capacities, node, {}, &Capacity::node);
}

void FreeCapacity::List::take(const Placement& placement) {
  for (const NodePlacement& share : placement) {
    const auto room = std::ranges::lower_bound(capacities, share.node, {}, &Capacity::node);
    if (room == capacities.end() || room->node != share.node || room->free.cpus == 0) continue;
    cpus -= std::min(room->free.cpus, share.resources.cpus);
    room->free -= share.resources;
    if (room->free.cpus == 0) ++full;
  }
  if (4 * full <= capacities.size()) return;
  std::erase_if(capacities, [](const Capacity& room) { return room.free.cpus == 0; });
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

  for (Capacity room : machine.capacities()) {
    const Machine::State state = machine.state(room.node);
    if (room.free.cpus == 0 || state == Machine::State::kAway) continue;
    if (state == Machine::State::kOpen) {
      Capacity now = room;
      now.free -= machine.used_by_background(room.node);
      ready_.add(now);
    }
    if (const auto found = background_jobs_.find(room.node); found != background_jobs_.end()) {
      const auto is_leaving = [&](const BackgroundJob& background_job) {
        return leaving_.contains(background_job.job);
      };
      room.cost = std::ranges::any_of(found->second, is_leaving) ? Cost::kWait : Cost::kPreemption;
    }
    if (state == Machine::State::kBooting) room.cost = Cost::kWait;
    if (state == Machine::State::kAsleep) room.cost = Cost::kBoot;
    obtainable_.add(room);
  }
}

std::vector<JobId> FreeCapacity::take(const Placement& placement) {
  std::vector<JobId> evicted;
  for (const NodePlacement& share : placement) {
    Capacity& room = obtainable_.at(share.node);
    if (room.cost == Cost::kBoot) room.cost = Cost::kWait;
    const auto background_jobs = background_jobs_.find(share.node);
    if (background_jobs == background_jobs_.end()) continue;
    // The oldest have the most work to lose, and stay if there is room for them.
    resource::Amounts left = room.free;
    left -= share.resources;
    for (const BackgroundJob& background_job : background_jobs->second) {
      if (leaving_.contains(background_job.job)) continue;
      if (least_of(left, background_job.resources) == background_job.resources) {
        left -= background_job.resources;
      } else {
        leaving_.insert(background_job.job);
        evicted.push_back(background_job.job);
      }
    }
  }
  obtainable_.take(placement);
  ready_.take(placement);
  return evicted;
}

}  // namespace muster::schedule
