#include "controller/state/usage.h"

#include <algorithm>

namespace muster::controller {
namespace {

struct PartOfMonth {
  std::string month;
  Instant from;
  Instant until;
};

/// Gives at least one part, so that a job of no length is still counted.
std::vector<PartOfMonth> split_by_month(const TimeZone& zone, Instant from, Instant until) {
  std::vector<PartOfMonth> parts;
  do {
    const Instant end = std::clamp(until, from, zone.start_of_next_month(from));
    parts.push_back({zone.month_of(from), from, end});
    from = end;
  } while (from < until);
  return parts;
}

/// Adds the attempt to the records that `record_for` gives for each key.
template <class RecordFor>
void add_attempt(const model::Job& job, const schedule::Policy& policy, Instant now,
                 RecordFor record_for) {
  const model::Attempt& attempt = job.attempt();
  const std::uint64_t cpus = resources_of(attempt).cpus;
  const schedule::QueuePolicy* queue = policy.queue(job.spec().queue);
  bool is_new = job.restarts == 0;
  for (const auto& [month, from, until] :
       split_by_month(policy.zone, *attempt.started, attempt.ended.value_or(now))) {
    const auto usage =
        queue != nullptr && queue->is_background
            ? schedule::DecayedUsage{}
            : schedule::DecayedUsage::of_attempt(cpus, from, until, policy.half_life);
    store::UsageRecord& record = record_for(std::tuple(month, attempt.group, job.user), usage);
    record.month = month;
    record.group = attempt.group;
    record.user = job.user;
    record.cpu_seconds += static_cast<double>(cpus) * in_seconds(until - from);
    record.jobs += std::exchange(is_new, false) ? 1U : 0U;
    record.for_fair_share.add(usage, policy.half_life);
  }
}

template <class RecordFor>
void add_sleep(Instant from, Instant until, const config::Config& config, RecordFor record_for) {
  for (const PartOfMonth& part : split_by_month(config.policy.zone, from, until)) {
    model::EnergySaving& record = record_for(part.month);
    const double hours = in_seconds(part.until - part.from) / 3600;
    record.month = part.month;
    record.node_hours_off += hours;
    record.kwh += hours * config.power.idle_watts / 1000;
  }
}

std::vector<schedule::ShareUsage> share_usage_of(const schedule::Scheduler& scheduler,
                                                 Instant now) {
  schedule::Accounting accounting(scheduler.accounts, scheduler.machine, now);
  accounting.count_usage(scheduler.machine, now);
  std::vector<schedule::ShareUsage> all = accounting.of_groups();
  for (schedule::ShareUsage& member : accounting.of_members()) all.push_back(std::move(member));
  std::ranges::sort(all, {}, [](const auto& one) { return std::tie(one.group, one.user); });
  return all;
}

}  // namespace

void charge_attempt(const model::Job& job, ClusterState& state, schedule::Accounts& accounts,
                    Instant now) {
  add_attempt(
      job, accounts.policy(),
      now, [&](const auto& key, const schedule::DecayedUsage& usage) -> auto& {
        accounts.charge(accounts.policy().heir_of(state.user_info(job.user), job.attempt().group),
                        job.user, usage);
        return state.usage.edit(key);
      });
}

void credit_sleep(Instant from, Instant until, const config::Config& config, ClusterState& state) {
  add_sleep(
      from, until,
      config, [&](const std::string& month) -> auto& { return state.savings.edit(month); });
}

protocol::UsageReport report_usage(const protocol::ReportUsage& call, const config::Config& config,
                                   const ClusterState& state, const Nodes& nodes, Instant now) {
  auto usage = state.usage.all();
  for (const auto& [id, running_job] : nodes.machine().running()) {
    const model::Job& job = *state.find_live(id);
    if (!job.attempt().is_launched) continue;
    add_attempt(
        job, config.policy,
        now, [&](const auto& key, const schedule::DecayedUsage&) -> auto& { return usage[key]; });
  }
  auto savings = state.savings.all();
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (const auto since = nodes.record(id_at<NodeId>(i)).asleep_since)
      add_sleep(
          *since, now, config, [&](const auto& month) -> auto& { return savings[month]; });
  }

  const auto is_wanted = [&](const std::string& month) {
    return month >= call.first_month && (call.last_month.empty() || month <= call.last_month);
  };
  protocol::UsageReport report{.shares = share_usage_of(nodes.scheduler(), now),
                               .has_fair_share = config.policy.has_fair_share,
                               .this_month = config.policy.zone.month_of(now),
                               .time_zone = config.policy.zone.name()};
  for (const auto& [key, used] : usage) {
    if (is_wanted(used.month))
      report.months.push_back(
          {used.month, used.group, used.user, used.cpu_seconds / 3600, used.jobs});
  }
  for (const auto& [month, saved] : savings) {
    if (is_wanted(month)) report.savings.push_back(saved);
  }
  return report;
}

}  // namespace muster::controller
