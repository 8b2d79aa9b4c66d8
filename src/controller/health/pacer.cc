#include "controller/health/pacer.h"

#include <fmt/core.h>

namespace muster::controller {
namespace {

Pacer::Wanted slowest_for(const model::Job& job,
                          const std::map<std::string, Pacer::Wanted>& wanted_on) {
  Pacer::Wanted slowest{.topic = "jobs"};
  for (const model::NodeAllocation& part : job.attempt().allocation) {
    const auto found = wanted_on.find(part.node);
    if (found != wanted_on.end() && !part.is_released &&
        slower_of(slowest.pace, found->second.pace) != slowest.pace)
      slowest = found->second;
  }
  return slowest;
}

}  // namespace

Pacer::Pacer(ClusterState& state, Nodes& nodes, Attempts& attempts)
    : state_(state), nodes_(nodes), attempts_(attempts) {
  for (const auto& [id, running] : nodes_.machine().running()) {
    const model::Pacing& pacing = state_.live(id).attempt().pacing;
    if (pacing.since != Instant{}) paced_[id] = pacing.pace;
  }
}

void Pacer::review(const std::map<std::string, Wanted>& wanted_on,
                   const std::map<JobId, Wanted>& stalled, Instant now) {
  std::set<JobId> ids;
  for (const auto& [id, pace] : paced_) ids.insert(id);
  if (!wanted_on.empty() || !stalled.empty()) {
    for (const auto& [id, running] : nodes_.machine().running()) ids.insert(id);
  }
  std::map<model::Pace, std::pair<Wanted, std::vector<JobId>>> changed;
  for (const JobId id : ids) {
    const model::Job& job = state_.live(id);
    const model::Pacing& pacing = job.attempt().pacing;
    Wanted wanted = slowest_for(job, wanted_on);
    if (stalled.contains(id) && wanted.pace < model::Pace::kStalled) wanted = stalled.at(id);
    if (job.attempt().lends_cpus && !job.attempt().preemption_deadline && is_under_way(job.state))
      wanted = {model::Pace::kFrozen, "jobs", "other jobs need its CPUs"};
    if (job.attempt().is_suspended)
      wanted = {model::Pace::kFrozen, "jobs", "an administrator has suspended it"};
    const bool has_new_reason = wanted.pace == model::Pace::kFrozen && wanted.why != pacing.why;
    const Duration unnoticed = pacing.pace < model::Pace::kStalled ? wanted.unnoticed : 0ms;
    if ((wanted.pace != pacing.pace || has_new_reason) &&
        state_.apply(id, now,
                     model::event::Paced{wanted.pace, wanted.why, pacing.given(now), unnoticed})) {
      changed[wanted.pace].first = wanted;
      changed[wanted.pace].second.push_back(id);
      paced_.try_emplace(id, model::Pace::kFull);
    }
    const auto told = paced_.find(id);
    if (told == paced_.end()) continue;
    // A job that is ending has gone back to full pace by itself.
    if (std::exchange(told->second, pacing.pace) != pacing.pace) tell_nodes(job);
    extend(job, now);
  }
  for (const auto& [pace, change] : changed) log_change(change.first, change.second, now);
}

void Pacer::log_change(const Wanted& wanted, const std::vector<JobId>& jobs, Instant now) {
  std::set<std::string> nodes;
  for (const JobId id : jobs) {
    for (const model::NodeAllocation& part : state_.live(id).attempt().allocation)
      nodes.insert(part.node);
  }
  state_.log({.at = now,
              .topic = wanted.topic,
              .nodes = {nodes.begin(), nodes.end()},
              .text = fmt::format("{} {} {}{}{}", count_of(jobs.size(), "job"),
                                  jobs.size() == 1 ? "is" : "are", describe(wanted.pace),
                                  wanted.why.empty() ? "" : ", as ", wanted.why)});
}

void Pacer::tell_nodes(const model::Job& job) {
  for (const model::NodeAllocation& part : job.attempt().allocation) {
    if (!part.is_released) tell(job, part.node);
  }
}

void Pacer::tell(const model::Job& job, const std::string& node) {
  attempts_.send(node, protocol::SetPace{.id = attempt_id(job),
                                         .pace = job.attempt().pacing.pace,
                                         .is_last = job.state == model::JobState::kEnding});
}

/// Moves the job's end in the scheduler, so that backfill plans with the later time.
void Pacer::extend(const model::Job& job, Instant now) {
  schedule::Machine& machine = nodes_.machine();
  const auto found = machine.running().find(job.id);
  if (found == machine.running().end() || !job.time_limit()) return;
  const Instant until = end_at(job, job.time_limit(), now);
  if (until - found->second.until >= 1s) machine.set_end(job.id, until);
}

void Pacer::remind(const std::string& node) {
  for (const auto& [id, pace] : paced_) {
    if (held_position(state_.live(id), node)) tell(state_.live(id), node);
  }
}

}  // namespace muster::controller
