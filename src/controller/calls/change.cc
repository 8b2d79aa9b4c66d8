// Changing what a job asks for.
#include "controller/calls/weight.h"
#include "controller/cluster.h"
#include "controller/jobs/dependencies.h"
#include "wire/codec.h"

namespace muster::controller {

using model::Job;
using model::JobSpec;
using model::SpecChange;

/// The job's revision after `change`, with any default that the change calls for.
Result<model::Revision> Cluster::revise(const Job& job, SpecChange change) const {
  change.values.has_default_limit = false;
  JobSpec asked = job.spec();
  change.apply_to(asked);
  JobSpec completed = asked;
  return complete(completed, job).map([&] {
    change.append(SpecChange::between(asked, completed));
    return job.revision.changed_by(change);
  });
}

Result<protocol::Done> Cluster::on(const Caller& caller, const protocol::ChangeJobs& call,
                                   Instant now) {
  const auto ranges = state_.resolve_all(call.jobs);
  if (!ranges) return fail(ranges.error());
  const JobSpec& values = call.change.values;
  const auto unmet =
      validate(values).and_then([&] { return by_own_id(values.dependencies, state_); });
  if (!unmet) return fail(unmet.error());
  SpecChange change;
  change.append(call.change);  // This names each part once.
  if (change.parts.empty()) return fail({.cause = "nothing was given to change"});

  // Nothing is changed unless all can be.
  std::vector<std::pair<JobId, model::Revision>> revised;
  std::size_t weight = 0;
  for (const IdRange& range : *ranges) {
    const Job* alike = nullptr;
    std::size_t weight_of_one = 0;
    for (JobId id = range.first; id <= range.last; id = next(id)) {
      const Job* job = state_.find_live(id);
      if (job == nullptr || job->state != model::JobState::kPending) continue;
      // Depending only on earlier jobs rules out a circle.
      if (std::ranges::any_of(*unmet, [&](const auto& one) { return one.job.id >= job->name.id; }))
        return fail({.cause = "a job can depend only on jobs that were submitted before it"});
      const bool is_new = alike == nullptr || alike->revision.current != job->revision.current ||
                          alike->avoided_nodes != job->avoided_nodes;
      auto revision = is_new ? revise(*job, change) : revised.back().second;
      if (!revision) return fail(revision.error());
      if (is_new) weight_of_one = wire::encode(*revision->changes).size() + 2 * weight_of(*unmet);
      if (auto light = check_weight(weight += weight_of_one); !light) return fail(light.error());
      revised.emplace_back(id, std::move(*revision));
      alike = job;
    }
    if (alike != nullptr) continue;
    const auto job = state_.job(range.first);
    return job ? wrong_state(*job, "only a pending job can be changed") : fail(job.error());
  }

  for (auto& [id, revision] : revised) {
    // One that waited for another of these may have been cancelled meanwhile.
    const model::Actor by = caller.acting_on(state_.live(id));
    if (state_.apply(id, now, model::event::Changed{by, change.parts, std::move(revision), *unmet}))
      pending_.consider(id, now);
  }
  needs_pass_ = true;
  return protocol::Done{revised.size()};
}

}  // namespace muster::controller
