// Looking inside a job.
#include <fmt/core.h>

#include "controller/cluster.h"
#include "model/spec_text.h"

namespace muster::controller {

Result<protocol::JobProfile> Cluster::on(const Caller&, const protocol::ShowProfile& call,
                                         Instant now) {
  constexpr std::size_t kMostTasks = 2000;
  constexpr std::size_t kMostGpus = 2000;
  const auto range = state_.resolve(call.job);
  if (!range) return fail(range.error());
  if (range->is_array()) {
    return fail({.cause = fmt::format("job {} is an array", format_job_name(call.job)),
                 .remedy = "name one of its elements"});
  }
  const auto job = state_.job(range->own);
  if (!job) return fail(job.error());
  if (!job->attempt().started) return protocol::JobProfile{};
  auto profile = state_.profile(attempt_id(*job));
  if (!profile) return fail(profile.error());
  state_.samples.add_to(*profile, job->id);
  profile->keep_extreme_tasks(kMostTasks);
  profile->gpus.resize(std::min(profile->gpus.size(), kMostGpus));

  if (holds_nodes(job->state) && state_.samples.renews_watch(job->id, now)) {
    for (const model::NodeAllocation& part : job->attempt().allocation) {
      if (!part.is_released) attempts_.send(part.node, protocol::WatchUsage{attempt_id(*job)});
    }
  }
  return protocol::JobProfile{std::move(*profile)};
}

Result<protocol::RunCommand> Cluster::admit_probe(const protocol::ProbeJob& call) const {
  return running_job(call.job).and_then([&](const model::Job* job) {
    protocol::RunCommand command{.job = {job->id},
                                 .attempt = job->last_attempt,
                                 .node = job->attempt().allocation.front().node,
                                 .arguments = {"probe"}};
    return admit_command(command)
        .and_then([&](protocol::AttemptId) {
          return nodes_.check_takes(*nodes_.find(command.node), protocol::StartProbe::kKind);
        })
        .map([&] { return command; });
  });
}

}  // namespace muster::controller
