#include "schedule/machine.h"

#include <algorithm>

#include "base/ids.h"

namespace muster::schedule {

void Machine::set_node(NodeId id, Resources total, State state, SwitchId at) {
  Node& node = nodes_.at(number(id));
  node.total = total;
  node.state = state;
  node.at = at;
}

void Machine::wake_all() {
  for (Node& node : nodes_) {
    if (node.state != State::kClosed) node.state = State::kOpen;
  }
}

void Machine::occupy(JobId job, Holding holding) {
  release(job);
  for (const Share& share : holding.placement) {
    Node& node = nodes_.at(number(share.node));
    node.used += share.resources;
    if (holding.is_background) node.used_by_background += share.resources;
  }
  if (holding.is_background) ++background_jobs_;
  summary_of_[job] = summaries_.size();
  summaries_.push_back({job, holding.since, holding.until, tally_of(holding.placement),
                        holding.account, holding.is_background});
  running_[job] = std::move(holding);
}

void Machine::vacate(const Share& share, bool is_background) {
  Node& node = nodes_[number(share.node)];
  node.used -= share.resources;
  if (is_background) node.used_by_background -= share.resources;
}

void Machine::release(JobId job) {
  const auto entry = running_.extract(job);
  if (!entry) return;
  for (const Share& share : entry.mapped().placement) vacate(share, entry.mapped().is_background);
  if (entry.mapped().is_background) --background_jobs_;
  const std::size_t place = summary_of_[summaries_.back().job] = summary_of_.at(job);
  summaries_[place] = summaries_.back();
  summaries_.pop_back();
  summary_of_.erase(job);
}

void Machine::release(JobId job, NodeId node) {
  const auto entry = running_.find(job);
  if (entry == running_.end()) return;
  Placement& placement = entry->second.placement;
  const auto share = std::ranges::find(placement, node, &Share::node);
  if (share == placement.end()) return;
  vacate(*share, entry->second.is_background);
  placement.erase(share);
  summaries_[summary_of_.at(job)].held = tally_of(placement);
  if (placement.empty()) release(job);
}

Machine::State Machine::state(NodeId node) const { return nodes_.at(number(node)).state; }
const Resources& Machine::used(NodeId node) const { return nodes_.at(number(node)).used; }

const Resources& Machine::used_by_background(NodeId node) const {
  return nodes_.at(number(node)).used_by_background;
}

std::vector<Room> Machine::rooms() const {
  std::vector<Room> rooms = empty_rooms();
  for (std::size_t i = 0; i < rooms.size(); ++i) {
    Resources held = nodes_[i].used;
    held -= nodes_[i].used_by_background;
    rooms[i].free -= held;
  }
  return rooms;
}

std::vector<Room> Machine::empty_rooms() const {
  std::vector<Room> rooms;
  rooms.reserve(nodes_.size());
  for (const Node& node : nodes_) {
    const Resources all = node.state == State::kClosed ? Resources{} : node.total;
    rooms.push_back({all, all, id_at<NodeId>(rooms.size()), node.at});
  }
  return rooms;
}

}  // namespace muster::schedule
