// Taking a job, and changing one that waits.
#include <fmt/core.h>

#include <algorithm>

#include "controller/cluster.h"
#include "controller/jobs/reasons.h"
#include "request/job_text.h"
#include "schedule/timetable.h"

namespace muster::controller {
namespace {

using store::JobRecord;
using store::JobState;

/// Each element of an array has its own copy of the request.
Result<void> check_weight(std::size_t bytes) {
  constexpr std::size_t kMostBytes = 128 * kMiB;
  if (bytes <= kMostBytes) return {};
  return fail(
      {.cause = "the requests of so many jobs would take more than " + format_bytes(kMostBytes),
       .remedy = "use a smaller array, or shorter lists of nodes and dependencies"});
}

/// Gives the names of the parts that it has replaced.
Strings overlay(request::Job& job, const client::Change& call) {
  const request::Job& stated = call.stated;
  const request::Job unstated;
  Strings changed;
  using Part = client::Change::Part;
  const auto take = [&](const char* name, auto member, std::optional<Part> part = {}) {
    if (stated.*member == unstated.*member && std::ranges::count(call.cleared, part) == 0) return;
    job.*member = stated.*member;
    changed.emplace_back(name);
  };
  if (stated.memory_per_node_mib || stated.memory_per_cpu_mib) {
    job.memory_per_node_mib = job.memory_per_cpu_mib = std::nullopt;
  }
  using request::Job;
  take("name", &Job::name);
  take("queue", &Job::queue);
  take("account", &Job::account);
  take("comment", &Job::comment, Part::kComment);
  take("nodes", &Job::nodes);
  take("tasks", &Job::tasks);
  take("tasks per node", &Job::tasks_per_node);
  take("CPUs", &Job::cpus_per_task);
  take("memory", &Job::memory_per_node_mib);
  take("memory", &Job::memory_per_cpu_mib);
  take("GPUs", &Job::gpus_per_node);
  take("features", &Job::features, Part::kFeatures);
  take("node list", &Job::only_nodes, Part::kOnlyNodes);
  take("excluded nodes", &Job::excluded_nodes, Part::kExcludedNodes);
  take("exclusive use", &Job::exclusive);
  take("time limit", &Job::time_limit);
  take("start time", &Job::begin);
  take("dependencies", &Job::dependencies, Part::kDependencies);
  take("booking", &Job::booking, Part::kBooking);
  take("array limit", &Job::array_limit);
  if (call.nice) {
    job.nice = *call.nice;
    changed.emplace_back("priority");
  }
  return changed;
}

/// For a job that gives no limit, one with which it can start at any hour. For one that gives 0,
/// the longest that is allowed.
std::optional<Duration> limit_for(const schedule::Policy& policy, const request::Job& asked,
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

Result<std::vector<request::Dependency>> by_own_id(const Books& books,
                                                   std::vector<request::Dependency> dependencies) {
  for (request::Dependency& dependency : dependencies) {
    const auto range = books.resolve(dependency.job);
    if (!range) return fail({.cause = range.error().cause + " to depend on"});
    dependency.job = {range->own};
  }
  return dependencies;
}

}  // namespace

/// Fills in the defaults, and refuses what could never run.
Result<void> Cluster::complete(JobRecord& job) const {
  request::Job& asked = job.request;
  if (auto valid = validate(asked); !valid) return valid;
  if (!asked.workdir.starts_with('/'))
    return fail({.cause = "the working directory is not an absolute path"});
  if (asked.mail_on.any() && asked.mail_to.empty())
    return fail({.cause = "there is nobody to send mail to"});
  if (asked.name.empty()) asked.name = "job";
  if (asked.queue.empty()) asked.queue = config_.policy.queues.front().name;
  if (asked.stdout_path.empty()) asked.stdout_path = default_output(asked);
  if (asked.time_limit.value_or(0ms) == 0ms) {
    job.has_default_limit = true;
    asked.time_limit = limit_for(config_.policy, asked, job.submitted);
  }
  if (!asked.booking.empty()) {
    auto name = bookings_.name_for(asked.booking, job.user);
    if (!name) return fail(name.error());
    asked.booking = std::move(*name);
  }
  return nodes_.check_possible(job);
}

Result<client::Submitted> Cluster::on(const Caller& caller, client::Submit call, Instant now) {
  if (call.token.empty() || call.token.size() > kMaxTokenBytes) {
    return fail({.cause = fmt::format("a submission's token has 1 to {} bytes", kMaxTokenBytes)});
  }
  if (const auto earlier = books_.submission_with(caller.user, call.token))
    return client::Submitted{*earlier};

  JobRecord job{.user = caller.user, .request = std::move(call.request), .submitted = now};
  const auto unmet = validate(call.payload).and_then([&] { return complete(job); }).and_then([&] {
    return by_own_id(books_, job.request.dependencies);
  });
  if (!unmet) return fail(unmet.error());
  job.unmet = *unmet;
  const std::size_t count = std::max<std::size_t>(job.request.array.size(), 1);
  const bool is_over_own = books_.count(caller.user) + count > config_.max_jobs_per_user;
  if (is_over_own || books_.count() + count > config_.max_jobs) {
    return fail({.cause = is_over_own
                              ? fmt::format("a user may have at most {} jobs waiting or running",
                                            config_.max_jobs_per_user)
                              : fmt::format("the queue holds at most {} jobs", config_.max_jobs),
                 .remedy = "submit it when some have ended"});
  }
  const request::Job& asked = job.request;
  if (auto light = check_weight(count * weight_of(asked)); !light) return fail(light.error());

  client::Submitted submitted;
  if (asked.memory_per_node_mib || asked.memory_per_cpu_mib) {
    const auto allowed = nodes_.demand_of(job).shape.allowed;
    for (std::size_t i = 0; i < allowed->size() && submitted.warnings.empty(); ++i) {
      const store::NodeRecord& node = nodes_.record(id_at<NodeId>(i));
      if ((*allowed)[i] && contains(node.unenforced, "memory")) {
        submitted.warnings.push_back(
            fmt::format("not enforced on {}: {}", node.name, node.unenforced));
      }
    }
  }
  if (!asked.account.empty() && !config_.policy.groups.empty() &&
      nodes_.group_of(job) != asked.account) {
    submitted.warnings.push_back(fmt::format("there is no group '{}', so it is charged to {}",
                                             asked.account, nodes_.group_of(job)));
  }
  const IdRange range = books_.add(std::move(job), std::move(call.token), std::move(call.payload));
  for (JobId id = range.first; id <= range.last; id = next(id)) lobby_.consider(id, now);
  needs_pass_ = true;
  submitted.id = range.own;
  if (auto delay = Reasons(nodes_, decisions_, now).foretell_delay(range.first))
    submitted.warnings.push_back(std::move(*delay));
  return submitted;
}

Result<client::Done> Cluster::on(const Caller& caller, const client::Change& call, Instant now) {
  const auto ranges = own_jobs(caller, call.jobs);
  if (!ranges) return fail(ranges.error());
  const auto unmet =
      validate(call.stated).and_then([&] { return by_own_id(books_, call.stated.dependencies); });
  if (!unmet) return fail(unmet.error());

  std::vector<JobRecord> changed;
  std::size_t weight = 0;
  for (const IdRange& range : *ranges) {
    const std::size_t before = changed.size();
    for (JobId id = range.first; id <= range.last; id = next(id)) {
      const JobRecord* old = books_.at_hand(id);
      if (old == nullptr || old->state != JobState::kPending) continue;
      JobRecord& job = changed.emplace_back(*old);
      const Strings parts = overlay(job.request, call);
      if (call.stated.time_limit) job.has_default_limit = false;
      if (parts.empty()) return fail({.cause = "nothing was given to change"});
      if (auto completed = complete(job); !completed) return fail(completed.error());
      if (auto light = check_weight(weight += weight_of(job.request)); !light)
        return fail(light.error());
      // Depending only on earlier jobs rules out a circle.
      if (std::ranges::any_of(*unmet, [&](const auto& one) { return one.job.id >= job.name.id; })) {
        return fail({.cause = "a job can depend only on jobs that were submitted before it"});
      }
      if (!unmet->empty() || job.request.dependencies.empty()) job.unmet = *unmet;
      job.is_forced = false;
      note(job, now, fmt::format("changed {}: {}", by(caller, job), join(parts, ", ")));
    }
    if (changed.size() == before)
      return wrong_state(*books_.job(range.first), "only a pending job can be changed");
  }
  for (const JobRecord& job : changed) {
    // One that waited for another of these may have been cancelled meanwhile.
    if (books_.at_hand(job.id)->state != JobState::kPending) continue;
    books_.edit(job.id) = job;
    lobby_.consider(job.id, now);
  }
  needs_pass_ = true;
  return client::Done{changed.size()};
}

}  // namespace muster::controller
