// Taking a job.
#include <fmt/core.h>

#include "controller/calls/weight.h"
#include "controller/cluster.h"
#include "controller/jobs/dependencies.h"
#include "controller/jobs/reasons.h"
#include "controller/state/limits.h"
#include "controller/state/queue_marks.h"
#include "model/spec_text.h"
#include "schedule/timetable.h"

namespace muster::controller {
namespace {

/// Chooses a time limit. A job that gives none gets one with which it can start at any hour. A job
/// that gives 0 gets the longest that is allowed.
std::optional<Duration> limit_for(const schedule::Policy& policy, const model::JobSpec& asked,
                                  Instant now) {
  const schedule::QueuePolicy* queue = policy.queue(asked.queue);
  if (queue == nullptr) return std::nullopt;
  if (!asked.time_limit && queue->default_time) return queue->default_time;
  Duration limit = std::min(queue->max_time.value_or(schedule::kNoLimit),
                            longest_ever(policy, asked.queue, now));
  for (const schedule::Period& period : policy.periods) {
    if (!asked.time_limit && schedule::is_listed(asked.queue, period.queues))
      limit = std::min(limit, period.max_time.value_or(limit));
  }
  return limit == schedule::kNoLimit ? std::nullopt : std::optional(limit);
}

/// A limit that suits each queue that the job may come to be in.
std::optional<Duration> shortest_limit_for(const schedule::Policy& policy,
                                           const schedule::UserInfo& user, model::JobSpec asked,
                                           Instant now) {
  Strings queues = asked.queue_choices;
  for (const model::Component& part : asked.components)
    queues.push_back(part.queue.value_or(asked.queue));
  std::optional<Duration> shortest;
  for (const std::string& queue : queues) {
    asked.queue = queue;
    const auto its_class =
        policy.classify(user, policy.group_for(user, asked.account), queue, asked.qos);
    for (const auto limit : {limit_for(policy, asked, now), longest_time(policy, its_class)}) {
      if (limit) shortest = std::min(*limit, shortest.value_or(*limit));
    }
  }
  return shortest;
}

Result<void> check_deadline(const model::JobSpec& spec, Instant now) {
  if (!spec.deadline || spec.latest_start() >= std::max(now, spec.begin.value_or(now))) return {};
  if (spec.begin > spec.deadline)
    return fail({.cause = "the job is to begin after its deadline", .remedy = "move one of them"});
  return fail({.cause = fmt::format("the job's {} would run past its deadline",
                                    spec.least_time ? "least time" : "time limit"),
               .remedy = "ask for less time, or give a later deadline"});
}

}  // namespace

using model::Job;
using model::JobSpec;

/// Names the QOS that the job gets, if the site defines any.
void Cluster::settle_qos(JobSpec& spec, UserId owner) const {
  if (config_.policy.qualities.empty()) return;
  const schedule::UserInfo user = state_.user_info(owner);
  const std::string group = config_.policy.group_for(user, spec.account);
  spec.qos = config_.policy.classify(user, group, spec.queue, spec.qos).qos;
}

/// Fills in the defaults, and refuses what could never run. `job` gives all but the spec.
Result<void> Cluster::complete(JobSpec& spec, Job job) const {
  if (auto valid = validate(spec); !valid) return valid;
  if (!spec.workdir.starts_with('/'))
    return fail({.cause = "the working directory is not an absolute path"});
  if (spec.mail_on.any() && spec.mail_to.empty())
    return fail({.cause = "there is nobody to send mail to"});

  if (spec.name.empty()) spec.name = "job";
  if (spec.queue.empty()) spec.queue = config_.policy.queues.front().name;
  if (spec.stdout_path.empty()) spec.stdout_path = default_output(spec);
  for (model::Component& part : spec.components) {
    if (part.queue == "") part.queue = config_.policy.queues.front().name;
  }
  if (spec.time_limit.value_or(0ms) == 0ms) {
    spec.has_default_limit = true;
    spec.time_limit =
        shortest_limit_for(config_.policy, state_.user_info(job.user), spec, job.submitted);
  }
  if (auto checked = check_deadline(spec, job.submitted); !checked) return checked;
  if (!spec.booking.empty()) {
    auto name = bookings_.name_for(spec.booking, job.user);
    if (!name) return fail(name.error());
    spec.booking = std::move(*name);
  }
  if (!spec.queue_choices.empty()) return keep_possible_queues(spec, std::move(job));
  job.revision.current = std::make_shared<const JobSpec>(spec);
  return nodes_.check_possible(job);
}

/// Fails if a queue does not exist, or if the job could run in none.
Result<void> Cluster::keep_possible_queues(JobSpec& spec, Job job) const {
  Result<void> refusal;
  Strings possible;
  for (const std::string& queue : std::exchange(spec.queue_choices, {})) {
    if (std::ranges::count(possible, queue) != 0) continue;
    spec.queue = queue;
    job.revision.current = std::make_shared<const JobSpec>(spec);
    auto checked = nodes_.check_possible(job);
    if (config_.policy.queue(queue) == nullptr) return checked;
    if (checked) possible.push_back(queue);
    if (!checked && refusal) refusal = checked;
  }
  if (possible.empty()) return refusal;
  spec.queue = possible.front();
  if (possible.size() > 1) spec.queue_choices = possible;
  return {};
}

Result<void> Cluster::check_job_limits(UserId user, std::size_t more) const {
  const bool is_over_own = state_.count(user) + more > config_.max_jobs_per_user;
  if (!is_over_own && state_.count() + more <= config_.max_jobs) return {};
  return fail({.cause = is_over_own
                            ? fmt::format("a user may have at most {} jobs waiting or running",
                                          config_.max_jobs_per_user)
                            : fmt::format("the queue holds at most {} jobs", config_.max_jobs),
               .remedy = "try again when some have ended",
               .kind = Error::Kind::kOverLimit});
}

/// Completes the spec of a new job, and gives its dependencies with each job named by its own id.
Result<std::vector<model::Dependency>> Cluster::check_submission(JobSpec& spec, UserId user,
                                                                 Instant now) const {
  spec.has_default_limit = false;
  const std::size_t count = std::max<std::size_t>(spec.array.size(), 1);
  return complete(spec, {.user = user, .submitted = now})
      .and_then([&] { return keep_open_queues(spec, state_.cluster()); })
      .and_then([&] { return check_job_limits(user, count); })
      .and_then([&] { return submitted_.check(user, spec, count); })
      .and_then([&] { return check_weight(count * weight_of(spec.dependencies)); })
      .and_then([&] { return by_own_id(spec.dependencies, state_); });
}

Strings Cluster::warnings_for(const Job& job, Instant now) {
  const JobSpec& spec = job.spec();
  Strings warnings;
  if (spec.first().per_node.memory_mib || spec.first().memory_per_cpu_mib) {
    const auto allowed = nodes_.demand_of(job, spec.queue).shape.allowed;
    for (std::size_t i = 0; i < allowed->size() && warnings.empty(); ++i) {
      const store::NodeRecord& node = nodes_.record(id_at<NodeId>(i));
      if ((*allowed)[i] && contains(node.unenforced, "memory"))
        warnings.push_back(fmt::format("not enforced on {}: {}", node.name, node.unenforced));
    }
  }
  if (!spec.account.empty() && !config_.policy.groups.empty() &&
      nodes_.group_of(job) != spec.account) {
    warnings.push_back(fmt::format("there is no group '{}', so it is charged to {}", spec.account,
                                   nodes_.group_of(job)));
  }
  if (auto delay = Reasons(nodes_, decisions_, now).foretell_delay(job.id))
    warnings.push_back(std::move(*delay));
  return warnings;
}

Result<protocol::Submitted> Cluster::on(const Caller& caller, protocol::Submit call, Instant now) {
  if (call.token.empty() || call.token.size() > protocol::kMaxTokenBytes)
    return fail(
        {.cause = fmt::format("a submission's token has 1 to {} bytes", protocol::kMaxTokenBytes)});
  const auto earlier = state_.submission_with(caller.user, call.token);
  if (!earlier) return fail(earlier.error());
  if (*earlier) return protocol::Submitted{**earlier};

  if (is_recovering())
    return fail({.cause = "the queue has been restored, and the nodes have yet to report"});

  JobSpec& spec = call.spec;
  const auto unmet = validate(call.payload, spec.kind).and_then([&] {
    return check_submission(spec, caller.user, now);
  });
  if (!unmet) return fail(unmet.error());

  settle_qos(spec, caller.user);
  const std::vector<std::uint32_t> indices = std::exchange(spec.array, {});
  const IdRange range = state_.add({.user = caller.user,
                                    .token = std::move(call.token),
                                    .at = now,
                                    .spec = std::make_shared<const JobSpec>(std::move(spec)),
                                    .payload = std::move(call.payload)},
                                   indices, *unmet);
  for (JobId id = range.first; id <= range.last; id = next(id)) pending_.consider(id, now);
  needs_pass_ = true;
  return protocol::Submitted{range.own, warnings_for(state_.live(range.first), now)};
}

}  // namespace muster::controller
