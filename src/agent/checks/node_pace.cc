#include "agent/checks/node_pace.h"

namespace muster::agent {

void NodePace::on_readings(std::span<const health::Reading> readings) {
  hung_mounts_.clear();
  for (const health::Reading& reading : readings) {
    if (reading.check == health::kMountHang) hung_mounts_.push_back(reading.subject);
  }
  if (hung_mounts_.empty()) stalled_.clear();

  std::set<std::string> full;
  bool knows_all = true;
  for (const health::Reading& reading : readings) {
    if (reading.check != health::kSpace) continue;
    const bool may_still_be = !is_known(reading.status) && full_disks_.contains(reading.subject);
    if (reading.need == health::Need::kFreeze || may_still_be) full.insert(reading.subject);
    knows_all = knows_all && (is_known(reading.status) ||
                              std::ranges::count(hung_mounts_, reading.subject) != 0);
  }
  full_disks_ = std::move(full);
  if (!full_disks_.empty()) {
    for_all_ = model::Pace::kFrozen;
  } else if (knows_all || for_all_) {
    for_all_ = model::Pace::kFull;
  }
}

void NodePace::on_blocked(protocol::AttemptId id) {
  // The processes of a frozen job may look blocked.
  if (has_hung_mount() && for_all_ == model::Pace::kFull) stalled_.insert(id);
}

std::map<JobId, std::string> NodePace::stalled_jobs() const {
  std::map<JobId, std::string> jobs;
  for (const protocol::AttemptId id : stalled_) jobs[id.job] = join(hung_mounts_, " or ");
  return jobs;
}

std::vector<protocol::SetPace> NodePace::take_orders(std::span<const protocol::AttemptId> running) {
  if (!for_all_) return {};
  std::erase_if(stalled_, [&](const auto& id) { return std::ranges::count(running, id) == 0; });
  std::vector<protocol::SetPace> orders;
  std::map<protocol::AttemptId, model::Pace> wanted;
  for (const protocol::AttemptId id : running) {
    const model::Pace pace = wanted[id] =
        slower_of(*for_all_, is_stalled(id) ? model::Pace::kStalled : model::Pace::kFull);
    // An attempt that we started is at full pace. Those that we found may be at any.
    if (!told_ || pace != (*told_)[id]) orders.push_back({id, pace, /*is_from_agent=*/true});
  }
  told_ = std::move(wanted);
  return orders;
}

}  // namespace muster::agent
