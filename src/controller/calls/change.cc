// Changing what a job asks for.
#include <fmt/core.h>

#include "controller/calls/weight.h"
#include "controller/cluster.h"
#include "controller/jobs/dependencies.h"
#include "controller/state/limits.h"
#include "controller/state/queue_marks.h"
#include "model/spec_text.h"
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
  const auto check_open = [&] {
    return change.has(SpecChange::Part::kQueue) ? keep_open_queues(completed, state_.cluster())
                                                : Result<void>();
  };
  return complete(completed, job).and_then(check_open).map([&] {
    if (change.has(SpecChange::Part::kQos)) settle_qos(completed, job.user);
    change.append(SpecChange::between(asked, completed));
    return job.revision.changed_by(change);
  });
}

Result<protocol::Done> Cluster::on(const Caller& caller, const protocol::ChangeJobs& call,
                                   Instant now) {
  const JobSpec& values = call.change.values;
  const auto unmet =
      validate(values).and_then([&] { return by_own_id(values.dependencies, state_); });
  if (!unmet) return fail(unmet.error());
  SpecChange change;
  change.append(call.change);  // This names each part once.
  if (change.parts.empty()) return fail({.cause = "nothing was given to change"});
  return change_jobs(
      caller, call.jobs, change.parts, *unmet, [&](const Job&) { return change; }, now);
}

Result<protocol::Done> Cluster::on(const Caller& caller, const protocol::ShiftTimeLimits& call,
                                   Instant now) {
  if (auto valid = validate(JobSpec{.time_limit = call.by}); !valid) return fail(valid.error());
  const auto shifted = [&](const Job& job) -> Result<SpecChange> {
    const std::optional<Duration> limit = job.time_limit();
    if (!limit || (call.is_shorter && call.by >= *limit)) {
      return fail({.cause = fmt::format(
                       "job {} has {}", format_job_name(job.name),
                       limit ? "a time limit of only " + format_duration(*limit) : "no time limit"),
                   .remedy = "give the new limit itself"});
    }
    const JobSpec values{.time_limit = call.is_shorter ? *limit - call.by : *limit + call.by};
    return validate(values).map([&] { return SpecChange::of(values); });
  };
  return change_jobs(caller, call.jobs, {SpecChange::Part::kTimeLimit}, {}, shifted, now);
}

/// Nothing is changed unless all can be.
Result<protocol::Done> Cluster::change_jobs(const Caller& caller, const model::JobNames& names,
                                            const std::vector<SpecChange::Part>& parts,
                                            const std::vector<model::Dependency>& unmet,
                                            const ChangeFor& change_for, Instant now) {
  const auto ranges = state_.resolve_all(names);
  if (!ranges) return fail(ranges.error());
  const bool suits_running = parts == std::vector{SpecChange::Part::kTimeLimit};
  const auto revision_for = [&](const Job& job) {
    return change_for(job).and_then([&](const SpecChange& change) {
      return is_under_way(job.state) ? revise_running(caller, job, change.values.time_limit)
                                     : revise(job, change);
    });
  };

  Revisions revised;
  std::size_t weight = 0;
  for (const IdRange& range : *ranges) {
    const Job* alike = nullptr;
    std::size_t weight_of_one = 0;
    for (JobId id = range.first; id <= range.last; id = next(id)) {
      const Job* job = state_.find_live(id);
      if (job == nullptr ||
          (job->state != model::JobState::kPending && !(suits_running && is_under_way(job->state))))
        continue;
      // Depending only on earlier jobs rules out a circle.
      if (std::ranges::any_of(unmet, [&](const auto& one) { return one.job.id >= job->name.id; }))
        return fail({.cause = "a job can depend only on jobs that were submitted before it"});
      const bool is_new = alike == nullptr || alike->revision.current != job->revision.current ||
                          alike->avoided_nodes != job->avoided_nodes || is_under_way(job->state) ||
                          is_under_way(alike->state);
      auto revision = is_new ? revision_for(*job) : revised.back().second;
      if (!revision) return fail(revision.error());
      if (is_new) weight_of_one = wire::encode(*revision->changes).size() + 2 * weight_of(unmet);
      if (auto light = check_weight(weight += weight_of_one); !light) return fail(light.error());
      revised.emplace_back(id, std::move(*revision));
      alike = job;
    }
    if (alike != nullptr) continue;
    const auto job = state_.job(range.first);
    if (!job) return fail(job.error());
    return wrong_state(*job, is_under_way(job->state) ? "only its time limit can still be changed"
                             : is_over(job->state)    ? "can no longer be changed"
                                                      : "is already ending");
  }
  if (auto room = submitted_.check(revised); !room) return fail(room.error());
  if (!caller.is_admin) {
    if (auto harmless = check_owners_extensions(revised, now); !harmless)
      return fail(harmless.error());
  }

  for (auto& [id, revision] : revised) {
    const Job& job = state_.live(id);
    const model::Actor by = caller.acting_on(job);
    if (is_under_way(job.state)) {
      attempts_.change_limit(job, by, std::move(revision), now);
      continue;
    }
    // One that waited for another of these may have been cancelled meanwhile.
    if (state_.apply(id, now, model::event::Changed{by, parts, std::move(revision), unmet}))
      pending_.consider(id, now);
  }
  needs_pass_ = true;
  return protocol::Done{revised.size()};
}

}  // namespace muster::controller
