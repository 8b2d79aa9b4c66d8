// The calls that change a cluster.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "controller/cluster.h"
#include "controller/reasons.h"
#include "request/job_text.h"
#include "schedule/timetable.h"

namespace muster::controller {
namespace {

using client::Act;
using store::JobRecord;
using store::JobState;

constexpr std::size_t kMaxTokenBytes = 128;
constexpr std::size_t kMaxReasonBytes = 1024;

tl::unexpected<Error> only_for_admins(std::string_view what) {
  return not_allowed(fmt::format("only an administrator may {}", what),
                     "be root on the controller's host, or on one of the admin_hosts");
}

tl::unexpected<Error> wrong_state(const JobRecord& job, std::string_view rule) {
  return fail({.cause = fmt::format("job {} is {}, and {}", format_job_name(job.name),
                                    label(job.state), rule)});
}

std::string by(const Caller& caller, const JobRecord& job) {
  return caller.user == job.user ? "by its owner" : "by an administrator";
}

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
  const auto take = [&](const char* name, auto member) {
    if (stated.*member == unstated.*member) return;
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
  take("comment", &Job::comment);
  take("nodes", &Job::nodes);
  take("tasks", &Job::tasks);
  take("tasks per node", &Job::tasks_per_node);
  take("CPUs", &Job::cpus_per_task);
  take("memory", &Job::memory_per_node_mib);
  take("memory", &Job::memory_per_cpu_mib);
  take("GPUs", &Job::gpus_per_node);
  take("features", &Job::features);
  take("node list", &Job::only_nodes);
  take("excluded nodes", &Job::excluded_nodes);
  take("exclusive use", &Job::exclusive);
  take("time limit", &Job::time_limit);
  take("start time", &Job::begin);
  take("dependencies", &Job::dependencies);
  take("booking", &Job::booking);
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

Result<std::vector<IdRange>> Cluster::own_jobs(const Caller& caller,
                                               const client::JobNames& names) const {
  auto ranges = books_.resolve_all(names);
  for (const IdRange& range : ranges.value_or(std::vector<IdRange>{})) {
    const auto first = books_.job(range.first);
    if (!first || (!caller.is_admin && first->user != caller.user)) {
      return not_allowed(fmt::format("job {} is another user's", number(range.own)));
    }
  }
  return ranges;
}

Result<client::Done> Cluster::on(const Caller& caller, const Act& call, Instant now) {
  if (call.verb == Act::Verb::kForce && !caller.is_admin)
    return only_for_admins("force a job to start");
  if (call.verb == Act::Verb::kSignal && (call.signal < 1 || call.signal >= NSIG)) {
    return fail({.cause = fmt::format("{} is not a signal", call.signal)});
  }
  const auto ranges = own_jobs(caller, call.jobs);
  if (!ranges) return fail(ranges.error());
  needs_pass_ = true;
  client::Done done;
  std::optional<Error> first_error;
  for (const IdRange& range : *ranges) {
    // From the back, so that cancelling an array does not first admit each next element.
    bool any_suited = false;
    std::optional<Error> error;
    for (JobId id = range.last; id >= range.first; id = JobId{number(id) - 1}) {
      const auto job = books_.job(id);
      const auto acted = job ? act_on(caller, call, *job, now) : false;
      if (!acted) error = acted.error();
      any_suited = any_suited || acted.has_value();
      if (acted.value_or(false)) ++done.count;
    }
    if (!any_suited && !first_error) first_error = error;
  }
  if (!first_error) return done;
  if (done.count != 0) first_error->remedy = "the jobs that it suited have been seen to";
  return fail(*first_error);
}

Result<bool> Cluster::act_on(const Caller& caller, const Act& call, const JobRecord& job,
                             Instant now) {
  const bool is_pending = job.state == JobState::kPending;
  const bool is_running = job.state == JobState::kRunning;
  const auto edit = [&](std::string_view done) -> JobRecord& {
    note(books_.edit(job.id), now, fmt::format("{} {}", done, by(caller, job)));
    return books_.edit(job.id);
  };
  switch (call.verb) {
    case Act::Verb::kCancel: {
      if (is_over(job.state) || job.stop == store::Stop::kCancelled) return false;
      const std::string summary = "it was cancelled " + by(caller, job);
      JobRecord& edited = edit("cancelled");
      if (is_running) {
        runs_.stop(job.id, store::Stop::kCancelled, summary, now);
      } else {
        edited.finding = {verdict::Cause::kCancelled, summary};
        lobby_.end(edited, JobState::kCancelled, now);
      }
      return true;
    }
    case Act::Verb::kHold:
    case Act::Verb::kRelease: {
      const bool holds = call.verb == Act::Verb::kHold;
      if (!holds && !job.request.held) return false;
      if (!is_pending) return wrong_state(job, "only a pending job can be held or released");
      if (job.is_held_by_admin && !caller.is_admin)
        return holds ? Result<bool>(false) : only_for_admins("undo an administrator's hold");
      JobRecord& edited = edit(holds ? "held" : "released");
      edited.request.held = holds;
      edited.is_held_by_admin = holds && caller.user != job.user;
      edited.is_forced = false;
      edited.finding = {};
      break;
    }
    case Act::Verb::kForce:
      if (!is_pending) return wrong_state(job, "only a pending job can be started");
      edit("put first").is_forced = true;
      break;
    case Act::Verb::kRequeue: {
      if (is_pending || (is_running && job.stop == store::Stop::kCancelled)) {
        return wrong_state(job,
                           is_pending ? "so it is in the queue already" : "is being cancelled");
      }
      if (!is_running && !books_.payload(job.name.id))
        return wrong_state(job, "its script is no longer kept");
      JobRecord trial = job;
      for (const std::string& node : call.avoid_nodes) {
        if (nodes_.find(node) && std::ranges::count(trial.avoided_nodes, node) == 0)
          trial.avoided_nodes.push_back(node);
      }
      if (auto possible = nodes_.check_possible(trial); !possible) return fail(possible.error());
      JobRecord& edited = edit("requeued");
      edited.avoided_nodes = trial.avoided_nodes;
      if (is_running) {
        runs_.stop(job.id, store::Stop::kRequeued, "it was requeued", now);
      } else {
        edited.finding = {};
        edited.queued.reset();
        send_back(edited, books_, lobby_, now);
      }
      return true;
    }
    case Act::Verb::kSignal: {
      if (!is_running || !job.is_launched)
        return wrong_state(job, "has no script running to signal");
      const std::size_t seats = call.audience == request::Audience::kScript ? 1 : job.seats.size();
      for (const store::Seat& seat : std::span(job.seats).first(seats)) {
        if (seat.is_released || nodes_.at(*nodes_.find(seat.node)).is_connected) continue;
        return fail({.cause = fmt::format("{} cannot be reached at present", seat.node)});
      }
      for (const store::Seat& seat : std::span(job.seats).first(seats)) {
        runs_.send(seat.node, SignalRun{{job.id, job.attempt}, call.signal, call.audience});
      }
      edit("sent " + signal_name(call.signal));
      return true;
    }
    default:
      return fail({.cause = "this controller does not know that action"});
  }
  lobby_.consider(job.id, now);
  return true;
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
      if (!unmet->empty()) job.unmet = *unmet;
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

Result<client::Done> Cluster::on(const Caller& caller, const client::MarkNodes& call, Instant now) {
  using Mark = client::MarkNodes::Mark;
  if (!caller.is_admin) return only_for_admins("drain or resume nodes");
  if (call.reason.size() > kMaxReasonBytes ||
      (call.mark == Mark::kDrained && call.reason.empty())) {
    return fail(
        {.cause = fmt::format("a drain needs a reason, of up to {} bytes", kMaxReasonBytes)});
  }
  for (const std::string& name : call.nodes) {
    const auto node = nodes_.find(name);
    if (!node)
      return fail({.cause = fmt::format("there is no node '{}'", name),
                   .remedy = "muster nodes lists them"});
    if (call.mark == Mark::kPoweredOff && nodes_.at(*node).is_connected) {
      return fail({.cause = fmt::format("the agent on {} is still connected", name),
                   .remedy = "if it has just gone off, try again once muster nodes shows it down"});
    }
  }
  care_.before_marking(call, caller.user, now);
  for (const std::string& name : call.nodes) {
    const NodeId node = *nodes_.find(name);
    if (call.mark == Mark::kResumed) {
      books_.edit_node(name).drained_for.reset();
      books_.edit_node(name).drained_by.reset();
      nodes_.refresh(node);
      power_.on_resumed(node, now);
    } else if (!call.reason.empty()) {
      nodes_.drain(node, call.reason, caller.user);
    }
    if (call.mark == Mark::kPoweredOff) {
      books_.edit_node(name).is_off = true;
      runs_.give_up_on(node, name + " was powered off", now);
    }
  }
  needs_pass_ = true;
  return client::Done{call.nodes.size()};
}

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
