#include "controller/state/usage.h"

#include <algorithm>

#include "schedule/months.h"

namespace muster::controller {
namespace {

using schedule::PartOfMonth;

/// Adds the attempt to the records that `record_for` gives for each key. That is also told what is
/// being added: the usage for fair share, and the billed seconds.
template <class RecordFor>
void add_attempt(const model::Job& job, const ClusterState& state, const schedule::Policy& policy,
                 Instant now, RecordFor record_for) {
  const model::Attempt& attempt = job.attempt();
  const resource::Amounts held = resources_of(attempt);
  const schedule::UserInfo user = state.user_info(job.user);
  const double rate = policy.rate_of(
      policy.classify(user, policy.heir_of(user, attempt.group), job.spec().queue, job.spec().qos),
      held);
  // A budget has set aside only the time limit, so a slow end is forgiven up to a tenth of that.
  const Duration ran = elapsed(attempt, now);
  const Duration limit = job.time_limit().value_or(ran);
  Duration unbilled = ran - std::clamp(ran - limit, 0ms, limit / 10);
  bool is_new = job.restarts == 0;
  // A background job holds no CPUs while it is suspended.
  const schedule::QueuePolicy* queue = policy.queue(job.spec().queue);
  Duration uncounted =
      queue != nullptr && queue->suspends ? ran : attempt.ended.value_or(now) - *attempt.started;
  for (const auto& [month, from, until] :
       schedule::split_by_month(policy.zone, *attempt.started, attempt.ended.value_or(now))) {
    const auto usage = schedule::DecayedUsage::of_attempt(rate, from, until, policy.half_life);
    const Duration billed = std::min(unbilled, until - from);
    unbilled -= billed;
    const Duration counted = std::min(uncounted, until - from);
    uncounted -= counted;
    store::UsageRecord& record =
        record_for(std::tuple(month, attempt.group, job.user), usage, rate * in_seconds(billed));
    record.month = month;
    record.group = attempt.group;
    record.user = job.user;
    record.cpu_seconds += static_cast<double>(held.cpus) * in_seconds(counted);
    record.billed_seconds += rate * in_seconds(billed);
    record.jobs += std::exchange(is_new, false) ? 1U : 0U;
    record.for_fair_share.add(usage, policy.half_life);
  }
}

template <class RecordFor>
void add_sleep(Instant from, Instant until, const config::Config& config, RecordFor record_for) {
  for (const PartOfMonth& part : schedule::split_by_month(config.policy.zone, from, until)) {
    model::EnergySaving& record = record_for(part.month);
    const double hours = in_seconds(part.until - part.from) / 3600;
    record.month = part.month;
    record.node_hours_off += hours;
    record.kwh += hours * config.power.idle_watts / 1000;
  }
}

std::vector<schedule::ShareUsage> as_tree(const schedule::Accounting& accounting) {
  std::vector<schedule::ShareUsage> all = accounting.of_groups();
  for (schedule::ShareUsage& member : accounting.of_members()) all.push_back(std::move(member));
  std::ranges::sort(all, {}, [](const schedule::ShareUsage& one) {
    Strings path = one.ancestors;
    path.push_back(one.group);
    return std::pair(std::move(path), one.user);
  });
  return all;
}

bool has_billing(const schedule::Policy& policy) {
  const auto has_weights = [](const schedule::QueuePolicy& queue) {
    const schedule::Billing& weights = queue.billing;
    return weights.cpu != 1 || weights.memory_gib != 0 || weights.gpu != 0 ||
           !weights.named.empty();
  };
  const auto has_factor = [](const schedule::Qos& qos) { return qos.usage_factor != 1; };
  return !policy.budgets.empty() || std::ranges::any_of(policy.queues, has_weights) ||
         std::ranges::any_of(policy.qualities, has_factor);
}

}  // namespace

void charge_attempt(const model::Job& job, ClusterState& state, schedule::Accounts& accounts,
                    Instant now) {
  const std::string heir =
      accounts.policy().heir_of(state.user_info(job.user), job.attempt().group);
  const auto record_for = [&](const auto& key, const schedule::DecayedUsage& usage,
                              double billed) -> auto& {
    accounts.charge(heir, job.user, usage);
    accounts.spend(heir, std::get<0>(key), billed);
    return state.usage.edit(key);
  };
  add_attempt(job, state, accounts.policy(), now, record_for);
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
        job, state, config.policy,
        now, [&](const auto& key, const auto&...) -> auto& { return usage[key]; });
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
  schedule::Accounting accounting(nodes.scheduler().accounts, nodes.machine(), now);
  accounting.count_usage(nodes.machine(), now);
  protocol::UsageReport report{.shares = as_tree(accounting),
                               .has_fair_share = config.policy.has_fair_share,
                               .this_month = config.policy.zone.month_of(now),
                               .time_zone = config.policy.zone.name(),
                               .budgets = accounting.budgets(),
                               .qualities = config.policy.qualities,
                               .limits = config.policy.limits,
                               .has_billing = has_billing(config.policy)};
  for (const auto& [key, used] : usage) {
    if (is_wanted(used.month))
      report.months.push_back({used.month, used.group, used.user, used.cpu_seconds / 3600,
                               used.jobs, used.billed_seconds / 3600});
  }
  for (const auto& [month, saved] : savings) {
    if (is_wanted(month)) report.savings.push_back(saved);
  }
  return report;
}

}  // namespace muster::controller
