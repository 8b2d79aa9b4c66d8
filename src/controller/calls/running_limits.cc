// Which time limits a running job may be given.
#include <fmt/core.h>

#include <limits>

#include "controller/cluster.h"
#include "controller/state/limits.h"
#include "model/spec_text.h"
#include "schedule/extension.h"

namespace muster::controller {
namespace {

std::string describe_bar(const schedule::Extension& extension, const ClusterState& state) {
  using Bar = schedule::Extension::Bar;
  if (extension.bar == Bar::kTimeOfDay) return "the time of day allows no more";
  if (extension.bar == Bar::kCalendar)
    return "more would run into a booking or maintenance, or out of its own booking";
  return "more would delay job " + format_job_name(state.live(extension.delayed).name);
}

tl::unexpected<Error> refuse_extension(const model::Job& job, Duration most,
                                       const std::string& why) {
  const std::string name = format_job_name(job.name);
  const Duration present = *job.time_limit();
  if (most <= present) {
    return fail({.cause = fmt::format("job {} cannot have more than its {}, as {}", name,
                                      format_duration(present), why),
                 .remedy = "an administrator can extend it"});
  }
  return fail(
      {.cause = fmt::format("job {} can have a time limit of at most {}, which is {} more, as {}",
                            name, format_duration(most), format_duration(most - present), why),
       .remedy = "ask for no more than that, or ask an administrator"});
}

/// The longest limit that the job's queue, QOS and group allow.
std::optional<Duration> longest_for(const model::Job& job, const schedule::Policy& policy,
                                    const Nodes& nodes) {
  const schedule::QueuePolicy* queue = policy.queue(job.spec().queue);
  if (queue == nullptr) return job.time_limit();
  const auto by_limits = longest_time(policy, nodes.class_of(job, queue->name));
  return by_limits && (!queue->max_time || by_limits < queue->max_time) ? by_limits
                                                                        : queue->max_time;
}

/// Sets the further hours aside in the job's budgets, if they have so many left.
Result<void> pay_for_extension(schedule::Accounting& accounting,
                               const schedule::Scheduler& scheduler, const model::Job& job,
                               std::optional<Duration> limit) {
  const schedule::AccountId account = scheduler.machine.running().at(job.id).account;
  const schedule::Totals held{.resources = resources_of(job.attempt())};
  const Duration more = limit ? *limit - *job.time_limit() : schedule::kNoLimit;
  if (const auto overdraft = accounting.overdraft(account, held, more)) {
    double hours = std::numeric_limits<double>::infinity();
    for (const std::size_t i :
         scheduler.accounts.group_accounts()[scheduler.accounts[account].group_account].budgets)
      hours = std::min(hours, accounting.budgets()[i].left() /
                                  scheduler.accounts.rate_of(account, held.resources));
    return refuse_extension(
        job, *job.time_limit() + static_cast<std::int64_t>(hours * 3600) * 1s,
        fmt::format("the budget of {} allows no more", overdraft->budget->group));
  }
  accounting.add(account, held, more);
  return {};
}

}  // namespace

/// A limit of 0 is none for an administrator, and for an owner the longest that is allowed.
Result<model::Revision> Cluster::revise_running(const Caller& caller, const model::Job& job,
                                                std::optional<Duration> limit) const {
  const NodeId first = *nodes_.find(job.attempt().allocation.front().node);
  if (auto able = nodes_.check_takes(first, protocol::SetTimeLimit::kKind); !able)
    return fail(able.error());
  if (limit.value_or(0ms) == 0ms)
    limit = caller.is_admin ? std::nullopt : longest_for(job, config_.policy, nodes_);
  return job.revision.changed_by({{.time_limit = limit}, {model::SpecChange::Part::kTimeLimit}});
}

/// The extensions are tried together, since each might be harmless only without the others.
Result<void> Cluster::check_owners_extensions(const Revisions& revised, Instant now) {
  const auto limit_in_queue = [&](const model::Job& job) {
    return longest_for(job, config_.policy, nodes_);
  };
  Revisions longer;
  schedule::WantedEnds wanted;
  for (const auto& [id, revision] : revised) {
    const model::Job& job = state_.live(id);
    if (!is_under_way(job.state)) continue;
    const Instant present = end_at(job, job.time_limit(), now);
    const Instant asked = end_at(job, revision.current->time_limit, now);
    if (asked > present) longer.emplace_back(id, revision);
    const Instant allowed = std::min(asked, end_at(job, limit_in_queue(job), now));
    if (allowed > present) wanted[id] = allowed;
  }
  const schedule::Extension extension =
      wanted.empty() ? schedule::Extension{}
                     : harmless_extension(nodes_.scheduler(), pending_.upcoming(), wanted, now);

  if (longer.empty()) return {};
  schedule::Accounting accounting(nodes_.scheduler().accounts, nodes_.machine(), now);
  for (const auto& [id, revision] : longer) {
    model::Job job = state_.live(id);
    if (wanted.contains(id) && wanted.at(id) > extension.until) {
      const auto most =
          std::chrono::floor<std::chrono::seconds>(extension.until - end_at(job, 0ms, now));
      return refuse_extension(job, most, describe_bar(extension, state_));
    }
    const std::optional<Duration> longest = limit_in_queue(job);
    if (longest && revision.current->time_limit.value_or(schedule::kNoLimit) > *longest)
      return refuse_extension(job, *longest,
                              fmt::format("the queue {} allows no more", job.spec().queue));
    if (auto paid =
            pay_for_extension(accounting, nodes_.scheduler(), job, revision.current->time_limit);
        !paid)
      return paid;
    job.revision = revision;
    if (auto possible = nodes_.check_possible(job); !possible) return possible;
  }
  return {};
}

}  // namespace muster::controller
