#include "schedule/machine.h"

#include <algorithm>

#include "base/ids.h"

namespace muster::schedule {

void Machine::set_node(NodeId node, Resources total, bool is_open) {
  nodes_.at(number(node)).total = total;
  nodes_.at(number(node)).is_open = is_open;
}

void Machine::occupy(JobId job, Holding holding) {
  for (const Share& share : holding.placement)
    nodes_.at(number(share.node)).used += share.resources;
  running_[job] = std::move(holding);
}

void Machine::release(JobId job) {
  const auto entry = running_.extract(job);
  if (!entry) return;
  for (const Share& share : entry.mapped().placement) {
    nodes_[number(share.node)].used -= share.resources;
  }
}

void Machine::release(JobId job, NodeId node) {
  const auto entry = running_.find(job);
  if (entry == running_.end()) return;
  Placement& placement = entry->second.placement;
  const auto share = std::ranges::find(placement, node, &Share::node);
  if (share == placement.end()) return;
  nodes_[number(node)].used -= share->resources;
  placement.erase(share);
  if (placement.empty()) running_.erase(entry);
}

const Resources& Machine::used(NodeId node) const { return nodes_.at(number(node)).used; }

std::vector<Room> Machine::rooms() const {
  std::vector<Room> rooms = empty_rooms();
  for (std::size_t i = 0; i < rooms.size(); ++i) rooms[i].free -= nodes_[i].used;
  return rooms;
}

std::vector<Room> Machine::empty_rooms() const {
  std::vector<Room> rooms;
  rooms.reserve(nodes_.size());
  for (const Node& node : nodes_)
    rooms.push_back(node.is_open ? Room{node.total, node.total} : Room{});
  return rooms;
}

}  // namespace muster::schedule
