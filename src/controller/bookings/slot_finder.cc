#include "controller/bookings/slot_finder.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "schedule/rescue.h"

namespace muster::controller {

SlotFinder::SlotFinder(const Nodes& nodes, UserId user, Instant now)
    : nodes_(nodes), claims_(nodes.size()) {
  const schedule::Scheduler& scheduler = nodes.scheduler();
  for (const schedule::Reservation& reservation : scheduler.calendar.reservations()) {
    for (const NodeId node : reservation.nodes) {
      claims_[number(node)].push_back({reservation.from, reservation.until,
                                       reservation.is_maintenance() ? "in maintenance" : "booked"});
    }
  }
  for (const auto& [job, running_job] : scheduler.machine.running()) {
    if (running_job.is_background || scheduler.accounts[running_job.account].user == user) continue;
    for (const schedule::NodePlacement& share : running_job.placement)
      claims_[number(share.node)].push_back({now, running_job.until, "running jobs"});
  }
  // Rescued jobs' slots are claimed too, or one booking after another could keep a wide job out for
  // ever.
  for (const schedule::Slot& slot : reserve_for_rescues(scheduler, now)) {
    for (const schedule::NodePlacement& share : slot.placement)
      claims_[number(share.node)].push_back({slot.at, slot.until, "reserved for an overdue job"});
  }
}

const SlotFinder::Claim* SlotFinder::clash_on(NodeId node, Instant from, Instant until) const {
  for (const Claim& claim : claims_[number(node)]) {
    if (claim.from < until && from < claim.until) return &claim;
  }
  return nullptr;
}

std::optional<Strings> SlotFinder::pick(std::span<const NodeId> candidates, std::size_t count,
                                        Instant from, Instant until) const {
  std::vector<schedule::Capacity> capacities;
  for (const NodeId node : candidates) {
    if (clash_on(node, from, until) != nullptr) continue;
    const bool is_closed = nodes_.machine().state(node) == schedule::Machine::State::kClosed;
    capacities.push_back({{1},
                          {1},
                          node,
                          nodes_.at(node).config.at,
                          is_closed ? schedule::Cost::kWait : schedule::Cost::kNone});
  }
  const auto many = static_cast<std::uint32_t>(count);
  const auto placement = place(schedule::Shape{.nodes = many, .tasks = many}, capacities);
  if (!placement) return std::nullopt;
  Strings names;
  for (const schedule::NodePlacement& share : *placement)
    names.push_back(nodes_.at(share.node).config.name);
  return names;
}

std::optional<Instant> SlotFinder::next_free(std::span<const NodeId> candidates, std::size_t count,
                                             Instant from, Duration length, Instant latest) const {
  std::set<Instant> starts;
  for (const NodeId node : candidates) {
    for (const Claim& claim : claims_[number(node)]) {
      if (claim.until <= from || claim.until > latest) continue;
      // The time is rounded, so that a user can type it in again.
      const Duration end = claim.until.since_epoch;
      starts.insert(length >= 1min ? Instant{std::chrono::ceil<std::chrono::minutes>(end)}
                                   : Instant{std::chrono::ceil<std::chrono::seconds>(end)});
    }
  }
  for (const Instant start : starts) {
    if (pick(candidates, count, start, start + length)) return start;
  }
  return std::nullopt;
}

std::string SlotFinder::describe_clash(std::span<const NodeId> candidates, Instant from,
                                       Instant until) const {
  std::map<std::string, Strings> by_cause;
  for (const NodeId node : candidates) {
    const Claim* claim = clash_on(node, from, until);
    if (claim == nullptr) continue;
    by_cause[std::string(claim->by) + (claim->until == kNever ? " with no time limit" : "")]
        .push_back(nodes_.at(node).config.name);
  }
  return "at that time " + describe_nodes(by_cause);
}

std::string describe_nodes(const std::map<std::string, Strings>& by_state) {
  Strings parts;
  for (const auto& [state, names] : by_state) {
    parts.push_back(
        fmt::format("{} {} {}", fold_hosts(names), names.size() == 1 ? "is" : "are", state));
  }
  return join(parts, ", and ");
}

}  // namespace muster::controller
