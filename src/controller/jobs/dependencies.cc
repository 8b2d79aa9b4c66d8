#include "controller/jobs/dependencies.h"

namespace muster::controller {
namespace {

struct Progress {
  bool has_begun = false;
  bool has_ended = false;
  bool has_failed = false;
};

Progress progress_of(const model::Job& job) {
  return {job.has_begun, is_over(job.state), job.state != model::JobState::kCompleted};
}

Result<Progress> progress_of(JobId id, const ClusterState& state) {
  if (const model::Job* job = state.find_live(id)) return progress_of(*job);
  return state.array(id).and_then([&](const auto& array) -> Result<Progress> {
    if (array)
      return Progress{array->begun == array->size, array->unfinished == 0,
                      array->unsuccessful != 0};
    return state.job(id).map([](const model::Job& job) { return progress_of(job); });
  });
}

}  // namespace

using model::Dependency;

Result<DependencyStatus> status_of(const Dependency& dependency, const ClusterState& state) {
  using enum DependencyStatus;
  return progress_of(dependency.job.id, state).map([&](Progress other) {
    if (dependency.kind == Dependency::Kind::kStarted) return other.has_begun ? kMet : kOpen;
    if (!other.has_ended) return kOpen;
    const bool is_met = dependency.kind == Dependency::Kind::kEnded ||
                        other.has_failed == (dependency.kind == Dependency::Kind::kFailed);
    return is_met ? kMet : kFailed;
  });
}

Result<std::vector<Dependency>> by_own_id(std::vector<Dependency> dependencies,
                                          const ClusterState& state) {
  for (Dependency& dependency : dependencies) {
    const auto range = state.resolve(dependency.job);
    if (!range && range.error().kind != Error::Kind::kNotFound) return fail(range.error());
    if (!range) return fail({.cause = range.error().cause + " to depend on"});
    dependency.job = {range->own};
  }
  return dependencies;
}

std::optional<JobId> earlier_namesake(const model::Job& job, const ClusterState& state) {
  const auto& namesakes = state.namesakes_of(job);
  const auto own = namesakes.find(job.name.id);
  return own == namesakes.begin() ? std::nullopt : std::optional(std::prev(own)->first);
}

std::optional<JobId> later_namesake(const model::Job& job, const ClusterState& state) {
  const auto& namesakes = state.namesakes_of(job);
  const auto& jobs = state.live_jobs();
  for (auto later = namesakes.upper_bound(job.name.id); later != namesakes.end(); ++later) {
    for (auto one = jobs.lower_bound(later->first);
         one != jobs.end() && one->second.name.id == later->first; ++one) {
      const model::Job& other = one->second;
      if (!is_over(other.state) && other.queued && other.spec().name == job.spec().name)
        return other.id;
    }
  }
  return std::nullopt;
}

}  // namespace muster::controller
