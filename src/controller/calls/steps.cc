// Recording a job's steps, and admitting commands to its nodes.
#include <fmt/core.h>

#include "controller/cluster.h"
#include "model/spec_text.h"

namespace muster::controller {
namespace {

tl::unexpected<Error> not_running(const model::JobName& name) {
  return fail({.cause = fmt::format("job {} is not running", format_job_name(name))});
}

}  // namespace

Result<const model::Job*> Cluster::running_job(const model::JobName& name) const {
  return state_.resolve(name).and_then([&](const IdRange& range) -> Result<const model::Job*> {
    const model::Job* job = state_.find_live(range.own);
    if (job == nullptr || !holds_nodes(job->state)) return not_running(name);
    return job;
  });
}

Result<protocol::AttemptId> Cluster::admit_command(const protocol::RunCommand& call) const {
  const auto found = running_job(call.job);
  if (!found) return fail(found.error());
  const model::Job& job = **found;
  if (!job.attempt().is_launched || call.attempt.value_or(job.last_attempt) != job.last_attempt)
    return not_running(call.job);
  if (!held_position(job, call.node)) {
    return fail({.cause = fmt::format("{} is not one of the nodes of job {}", call.node,
                                      format_job_name(call.job))});
  }
  const NodeId node = *nodes_.find(call.node);
  if (nodes_.is_down(node)) return fail({.cause = call.node + " is down"});
  if (call.arguments.empty() || call.token.size() > protocol::kMaxTokenBytes ||
      call.input.size() > protocol::kMaxCommandInputBytes) {
    return fail({.cause = "a command needs a program, and takes up to 1 MiB of input"});
  }
  return nodes_.check_takes(node, protocol::StartCommand::kKind).map([&] {
    return attempt_id(job);
  });
}

}  // namespace muster::controller
