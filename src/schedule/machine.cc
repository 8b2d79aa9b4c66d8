#include "schedule/machine.h"

#include <algorithm>

#include "base/ids.h"

namespace muster::schedule {

void Machine::set_node(NodeId id, resource::Amounts total, State state, SwitchId at,
                       resource::Geometry geometry) {
  Node& node = nodes_.at(number(id));
  node.total = std::move(total);
  node.state = state;
  node.at = at;
  node.geometry = geometry;
}

void Machine::wake_all() {
  for (Node& node : nodes_) {
    if (node.state != State::kClosed) node.state = State::kOpen;
  }
}

void Machine::occupy(JobId job, RunningJob running_job) {
  release(job);
  for (const NodePlacement& share : running_job.placement) {
    Node& node = nodes_.at(number(share.node));
    node.used += share.resources;
    if (running_job.is_background) node.used_by_background += share.resources;
    if (!running_job.is_suspended) continue;
    node.lent_cpus += share.resources.cpus;
    suspended_.emplace(share.node, job);
  }
  if (running_job.suspend_at != kNever) suspensions_.insert(job);
  if (running_job.is_background) ++background_jobs_;
  if (running_job.excludes_other_users) ++jobs_that_exclude_users_;
  held_licences_ += {.named = running_job.licences};
  summary_of_[job] = summaries_.size();
  summaries_.push_back({job, running_job.since, running_job.until,
                        with_licences(totals_of(running_job.placement), running_job.licences),
                        running_job.account, running_job.is_background, running_job.rate});
  running_[job] = std::move(running_job);
}

void Machine::vacate(const NodePlacement& share, JobId id, const RunningJob& job) {
  Node& node = nodes_[number(share.node)];
  node.used -= share.resources;
  if (job.is_background) node.used_by_background -= share.resources;
  if (!job.is_suspended) return;
  node.lent_cpus -= share.resources.cpus;
  suspended_.erase({share.node, id});
}

void Machine::release(JobId job) {
  const auto entry = running_.extract(job);
  if (!entry) return;
  for (const NodePlacement& share : entry.mapped().placement) vacate(share, job, entry.mapped());
  suspensions_.erase(job);
  if (entry.mapped().is_background) --background_jobs_;
  if (entry.mapped().excludes_other_users) --jobs_that_exclude_users_;
  held_licences_ -= {.named = entry.mapped().licences};
  const std::size_t place = summary_of_[summaries_.back().job] = summary_of_.at(job);
  summaries_[place] = summaries_.back();
  summaries_.pop_back();
  summary_of_.erase(job);
}

void Machine::release(JobId job, NodeId node) {
  const auto entry = running_.find(job);
  if (entry == running_.end()) return;
  Placement& placement = entry->second.placement;
  const auto share = std::ranges::find(placement, node, &NodePlacement::node);
  if (share == placement.end()) return;
  vacate(*share, job, entry->second);
  placement.erase(share);
  summaries_[summary_of_.at(job)].held =
      with_licences(totals_of(placement), entry->second.licences);
  if (placement.empty()) release(job);
}

void Machine::set_end(JobId job, Instant until) {
  running_.at(job).until = summaries_[summary_of_.at(job)].until = until;
}

void Machine::set_suspension(JobId job, Instant at, bool is_suspended) {
  RunningJob changed = running_.at(job);
  changed.suspend_at = at;
  changed.is_suspended = is_suspended;
  occupy(job, std::move(changed));
}

void Machine::end_suspension(JobId job, const QueuePolicy& queue) {
  RunningJob changed = running_.at(job);
  changed.suspend_at = kNever;
  changed.is_suspended = false;
  changed.is_background = queue.is_background;
  changed.is_suspendable = queue.suspends;
  occupy(job, std::move(changed));
}

resource::Amounts Machine::free_licences(const resource::NamedAmounts& all) const {
  resource::Amounts free{.named = all};
  return free -= held_licences_;
}

Machine::State Machine::state(NodeId node) const { return nodes_.at(number(node)).state; }
const resource::Amounts& Machine::total(NodeId node) const { return nodes_.at(number(node)).total; }
std::uint64_t Machine::lent_cpus(NodeId node) const { return nodes_.at(number(node)).lent_cpus; }
const resource::Amounts& Machine::used(NodeId node) const { return nodes_.at(number(node)).used; }

const resource::Amounts& Machine::used_by_background(NodeId node) const {
  return nodes_.at(number(node)).used_by_background;
}

std::vector<JobId> Machine::suspended_on(NodeId node) const {
  std::vector<JobId> jobs;
  for (auto at = suspended_.lower_bound({node, JobId{}});
       at != suspended_.end() && at->first == node; ++at)
    jobs.push_back(at->second);
  return jobs;
}

std::vector<Capacity> Machine::capacities() const {
  std::vector<Capacity> capacities = empty_capacities();
  for (std::size_t i = 0; i < capacities.size(); ++i) {
    resource::Amounts held = nodes_[i].used;
    held -= nodes_[i].used_by_background;
    capacities[i].free -= held;
  }
  return capacities;
}

std::vector<Capacity> Machine::empty_capacities() const {
  std::vector<Capacity> capacities;
  capacities.reserve(nodes_.size());
  for (const Node& node : nodes_) {
    const resource::Amounts all = node.state == State::kClosed ? resource::Amounts{} : node.total;
    capacities.push_back(
        {all, all, id_at<NodeId>(capacities.size()), node.at, Cost::kNone, node.geometry});
  }
  return capacities;
}

}  // namespace muster::schedule
