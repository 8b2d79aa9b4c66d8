#include "schedule/steps/step_scheduler.h"

#include <fmt/core.h>

#include <algorithm>

namespace muster::schedule {
namespace {

Result<void> check_request(const StepRequest& request, std::size_t components) {
  model::JobSpec as_job{.components = {}};
  for (const StepPart& part : request.parts) {
    if (part.component >= components) {
      return fail({.cause = fmt::format("there is no component {}, as the job has {}",
                                        part.component, components),
                   .remedy = "count them from 0"});
    }
    if (!part.node_of_task.empty() && part.asked.tasks != part.node_of_task.size())
      return fail({.cause = "the arbitrary distribution needs one node for each task"});
    model::Component& asked = as_job.components.emplace_back(part.asked);
    asked.only_nodes.clear();  // A step may name all of a job's nodes, however many.
    asked.gpus.per_socket.reset();
  }
  return model::validate(as_job);
}

}  // namespace

std::vector<model::Allocation> step_groups(const model::JobSpec& job,
                                           const model::Allocation& allocation) {
  if (job.dialect != model::Dialect::kSlurm) return {allocation};
  std::vector<model::Allocation> groups;
  for (std::uint32_t i = 0; i < job.components.size(); ++i)
    groups.push_back(part_of(allocation, i));
  return groups;
}

StepScheduler::StepScheduler(const model::JobSpec& job, const model::Allocation& allocation,
                             std::vector<resource::Hardware> hardware)
    : hardware_(std::move(hardware)) {
  std::map<std::string_view, std::uint32_t> positions;
  for (std::uint32_t i = 0; i < allocation.size(); ++i) positions[allocation[i].node] = i;
  std::vector<resource::Share> given(allocation.size());
  for (const model::Allocation& nodes : step_groups(job, allocation)) {
    Group group{.asked = job.components[groups_.size()]};
    for (const model::NodeAllocation& node : nodes) {
      const std::uint32_t at = group.positions.emplace_back(positions.at(node.node));
      const resource::Share own = pick(hardware_[at], given[at], node.resources);
      given[at] += own;
      group.nodes.push_back(
          {node.node, node.tasks, hardware_[at].within(own), node.resources, node.is_released});
    }
    groups_.push_back(std::move(group));
  }
  held_ = nothing_held();
}

StepScheduler::Held StepScheduler::nothing_held() const {
  Held held;
  for (const Group& group : groups_) held.emplace_back(group.nodes.size());
  return held;
}

Result<StepScheduler::Parts> StepScheduler::lay_out_all(const std::vector<StepPart>& parts,
                                                        Held held) const {
  Parts laid;
  for (const StepPart& part : parts) {
    const Group& group = groups_[part.component];
    auto layout = lay_out(part, group.asked, group.nodes, held[part.component]);
    if (!layout) return fail(layout.error());
    for (const auto& [node, holding] : layout->holdings) held[part.component][node] += holding;
    laid.emplace_back(part.component, std::move(*layout));
  }
  return laid;
}

Result<std::optional<StepLayout>> StepScheduler::begin(std::uint64_t key,
                                                       const StepRequest& request) {
  if (const auto checked = check_request(request, groups_.size()); !checked)
    return fail(checked.error());
  std::vector<StepPart> parts = request.parts;
  auto alone = lay_out_all(parts, nothing_held());
  if (!alone && parts.size() > 1) {
    // Programs that must share a node cannot each have all of it.
    for (StepPart& part : parts) part.is_exact = true;
    alone = lay_out_all(parts, nothing_held());
  }
  if (!alone) return fail(alone.error());

  const bool wants_all = request.overlaps && !std::ranges::all_of(parts, &StepPart::is_exact);
  auto beside_others = running_.empty() || wants_all ? alone : lay_out_all(parts, held_);
  if (request.overlaps) return layout_of(beside_others ? *beside_others : *alone);
  if (!beside_others) return std::nullopt;
  for (const auto& [component, layout] : *beside_others) {
    for (const auto& [node, holding] : layout.holdings) held_[component][node] += holding;
  }
  return layout_of(running_[key] = std::move(*beside_others));
}

void StepScheduler::end(std::uint64_t key) {
  const auto ended = running_.extract(key);
  if (!ended) return;
  for (const auto& [component, layout] : ended.mapped()) {
    for (const auto& [node, holding] : layout.holdings) held_[component][node] -= holding;
  }
}

void StepScheduler::on_node_lost(const std::string& name) {
  for (Group& group : groups_) {
    for (JobNode& node : group.nodes) node.is_lost = node.is_lost || node.name == name;
  }
}

StepLayout StepScheduler::layout_of(const Parts& parts) const {
  struct Entry {
    StepLayout::Node node;
    resource::Share share;
    std::uint32_t position = 0;
  };
  std::map<std::uint32_t, Entry> by_position;
  for (const auto& [component, layout] : parts) {
    for (const auto& [i, holding] : layout.holdings) {
      const JobNode& node = groups_[component].nodes[i];
      const std::uint32_t at = groups_[component].positions[i];
      Entry& entry = by_position[at];
      entry.node.name = node.name;
      entry.node.amounts += holding.amounts;
      resource::add_to(entry.share.cpus, holding.share.cpus);
      const resource::Gpus& all = hardware_[at].gpus;
      for (const std::uint32_t gpu : holding.share.gpus)
        resource::add_to(entry.share.gpus,
                         {static_cast<std::uint32_t>(
                             std::ranges::find(all, node.hardware.gpus[gpu]) - all.begin())});
    }
  }
  StepLayout whole;
  for (auto& [at, entry] : by_position) {
    entry.position = static_cast<std::uint32_t>(whole.nodes.size());
    entry.node.hardware = hardware_[at].within(entry.share);
    whole.nodes.push_back(std::move(entry.node));
  }
  for (const auto& [component, layout] : parts) {
    StepLayout::Part& part =
        whole.parts.emplace_back(StepLayout::Part{layout.node_of_task, layout.cpus_per_task});
    for (std::uint32_t& node : part.node_of_task)
      node = by_position.at(groups_[component].positions[node]).position;
  }
  return whole;
}

}  // namespace muster::schedule
