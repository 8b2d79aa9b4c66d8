// Numbering a job's steps, and admitting them to its nodes.
#include <fmt/core.h>

#include <algorithm>

#include "controller/cluster.h"
#include "request/job_text.h"

namespace muster::controller {

using store::JobRecord;
using store::JobState;

Result<client::StepNoted> Cluster::on(const Caller& caller, const client::NoteStep& call,
                                      Instant now) {
  constexpr std::size_t kStepsKept = 500;
  constexpr std::size_t kMaxNodesBytes = 4096;
  const auto ranges = own_jobs(caller, {call.job});
  if (!ranges) return fail(ranges.error());
  const JobRecord* job = books_.at_hand(ranges->front().own);
  if (job == nullptr || job->state != JobState::kRunning) {
    return fail({.cause = fmt::format("job {} is not running", format_job_name(call.job))});
  }
  const store::Step& told = call.step;
  if (told.token.size() > kMaxTokenBytes) return fail({.cause = "the step's token is too long"});

  std::vector<store::Step>& steps = books_.edit(job->id).steps;
  if (const auto known = std::ranges::find(steps, told.token, &store::Step::token);
      known != steps.end()) {
    if (told.ended && !known->ended) {
      known->ended = now;
      known->status = told.status;
    }
    return client::StepNoted{known->number};
  }
  if (told.ended) return client::StepNoted{told.number};
  const std::uint32_t number = steps.empty() ? 0 : steps.back().number + 1;
  if (steps.size() == kStepsKept) steps.erase(steps.begin());
  steps.push_back({number, told.token, told.name.substr(0, kMaxTokenBytes),
                   told.nodes.substr(0, kMaxNodesBytes), told.node_count, told.tasks, told.cpus,
                   now});
  return client::StepNoted{number};
}

Result<RunId> Cluster::admit_step(const Caller& caller, const client::RunStep& step) const {
  const auto ranges = own_jobs({caller.user}, {step.job});
  if (!ranges) return fail(ranges.error());
  const JobRecord* job = books_.at_hand(ranges->front().own);
  const std::string name = format_job_name(step.job);
  if (job == nullptr || job->state != JobState::kRunning || !job->is_launched ||
      step.attempt.value_or(job->attempt) != job->attempt) {
    return fail({.cause = fmt::format("job {} is not running", name)});
  }
  const auto seat = std::ranges::find(job->seats, step.node, &store::Seat::node);
  if (seat == job->seats.end() || seat->is_released) {
    return fail({.cause = fmt::format("{} is not one of the nodes of job {}", step.node, name)});
  }
  if (nodes_.is_down(*nodes_.find(step.node))) return fail({.cause = step.node + " is down"});
  if (step.arguments.empty() || step.token.size() > kMaxTokenBytes ||
      step.input.size() > client::kMaxStepInputBytes) {
    return fail({.cause = "a step needs a command, and takes up to 1 MiB of input"});
  }
  return RunId{job->id, job->attempt};
}

}  // namespace muster::controller
