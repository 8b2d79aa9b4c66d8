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

DependencyStatus status_of(model::Dependency::Kind kind, Progress other) {
  using enum DependencyStatus;
  using Kind = model::Dependency::Kind;
  if (kind == Kind::kStarted) return other.has_begun ? kMet : kOpen;
  if (!other.has_ended) return kOpen;
  return kind == Kind::kEnded || other.has_failed == (kind == Kind::kFailed) ? kMet : kFailed;
}

/// When the job started, or else ended. The last element stands for an array.
Result<Instant> moment_of(model::Dependency::Kind kind, JobId id, const ClusterState& state) {
  return state.resolve({id})
      .and_then([&](const IdRange& range) { return state.job(range.last); })
      .map([&](const model::Job& job) {
        const bool counts_from_start =
            kind == model::Dependency::Kind::kStarted && !job.attempts.empty();
        return (counts_from_start ? job.attempts.front().started : job.ended)
            .value_or(job.submitted);
      });
}

}  // namespace

using model::Dependency;

Result<DependencyCheck> check_dependency(const Dependency& dependency, const model::Job& job,
                                         const ClusterState& state, Instant now) {
  DependencyCheck check{.awaited = dependency.job.id};
  // An element that has no counterpart waits for the whole of the other array.
  if (dependency.kind == Dependency::Kind::kCorresponding && job.name.index) {
    const auto element = state.resolve({dependency.job.id, job.name.index});
    if (!element && element.error().kind != Error::Kind::kNotFound) return fail(element.error());
    if (element) check.awaited = element->own;
  }
  const auto other = progress_of(check.awaited, state);
  if (!other) return fail(other.error());
  check.status = status_of(dependency.kind, *other);
  if (check.status != DependencyStatus::kMet || dependency.delay == 0ms) return check;
  return moment_of(dependency.kind, check.awaited, state).map([&](Instant moment) {
    if (moment + dependency.delay > now) check.due = moment + dependency.delay;
    return check;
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
