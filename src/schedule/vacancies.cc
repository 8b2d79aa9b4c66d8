#include "schedule/vacancies.h"

#include <algorithm>

namespace muster::schedule {

void Vacancies::List::add(const Room& room) {
  if (room.free.cpus == 0) return;
  rooms.push_back(room);
  cpus += room.free.cpus;
}

Room& Vacancies::List::at(NodeId node) {
  return *std::ranges::lower_bound(rooms, node, {}, &Room::node);
}

void Vacancies::List::take(const Placement& placement) {
  for (const Share& share : placement) {
    const auto room = std::ranges::lower_bound(rooms, share.node, {}, &Room::node);
    if (room == rooms.end() || room->node != share.node || room->free.cpus == 0) continue;
    cpus -= std::min(room->free.cpus, share.resources.cpus);
    room->free -= share.resources;
    if (room->free.cpus == 0) ++full;
  }
  if (4 * full <= rooms.size()) return;
  std::erase_if(rooms, [](const Room& room) { return room.free.cpus == 0; });
  full = 0;
}

Vacancies::Vacancies(const Machine& machine) {
  if (machine.background_jobs() != 0) {
    for (const auto& [job, holding] : machine.running()) {
      if (!holding.is_background) continue;
      if (holding.is_leaving) leaving_.insert(job);
      for (const Share& share : holding.placement)
        tenants_[share.node].push_back({holding.since, job, share.resources});
    }
  }
  for (auto& [node, tenants] : tenants_) std::ranges::stable_sort(tenants, {}, &Tenant::since);

  for (Room room : machine.rooms()) {
    const Machine::State state = machine.state(room.node);
    if (room.free.cpus == 0 || state == Machine::State::kAway) continue;
    if (state == Machine::State::kOpen) {
      Room now = room;
      now.free -= machine.used_by_background(room.node);
      ready_.add(now);
    }
    if (const auto found = tenants_.find(room.node); found != tenants_.end()) {
      const auto is_leaving = [&](const Tenant& tenant) { return leaving_.contains(tenant.job); };
      room.cost = std::ranges::any_of(found->second, is_leaving) ? Cost::kWait : Cost::kEviction;
    }
    if (state == Machine::State::kBooting) room.cost = Cost::kWait;
    if (state == Machine::State::kAsleep) room.cost = Cost::kBoot;
    obtainable_.add(room);
  }
}

std::vector<JobId> Vacancies::take(const Placement& placement) {
  std::vector<JobId> evicted;
  for (const Share& share : placement) {
    Room& room = obtainable_.at(share.node);
    if (room.cost == Cost::kBoot) room.cost = Cost::kWait;
    const auto tenants = tenants_.find(share.node);
    if (tenants == tenants_.end()) continue;
    // The oldest have the most work to lose, and stay if there is room for them.
    Resources left = room.free;
    left -= share.resources;
    for (const Tenant& tenant : tenants->second) {
      if (leaving_.contains(tenant.job)) continue;
      if (least_of(left, tenant.resources) == tenant.resources) {
        left -= tenant.resources;
      } else {
        leaving_.insert(tenant.job);
        evicted.push_back(tenant.job);
      }
    }
  }
  obtainable_.take(placement);
  ready_.take(placement);
  return evicted;
}

}  // namespace muster::schedule
