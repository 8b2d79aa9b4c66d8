#include "schedule/accounting.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "schedule/months.h"

namespace muster::schedule {
namespace {

/// A running job is charged this far ahead. Otherwise one user could fill an idle cluster in a
/// single pass, before any of it had counted.
double seconds_ahead(const Policy& policy) {
  return in_seconds(std::min<Duration>(1h, policy.half_life));
}

double fraction(double part, double whole) { return whole > 0 ? part / whole : 0; }

/// `load` is the usage that ranks it, as a fraction of its siblings'.
double factor_of(double load, double share_fraction) {
  return std::exp2(-fraction(load, share_fraction));
}

}  // namespace

Accounting::Accounting(const Accounts& accounts, const Machine& machine, Instant now)
    : accounts_(accounts),
      held_(accounts.caps().size()),
      group_loads_(accounts.group_accounts().size()),
      member_loads_(accounts.members().size()) {
  if (!accounts.policy().budgets.empty()) count_budgets(machine, now);
  if (accounts.policy().has_fair_share) {
    count_usage(machine, now);
    for (const Accounts::Member& member : accounts.members()) {
      std::vector<const double*> path{&member_loads_[paths_.size()]};
      for (std::optional at = member.group_account; at; at = accounts.group_accounts()[*at].parent)
        path.insert(path.begin(), &group_loads_[*at]);
      paths_.push_back(std::move(path));
    }
  }
  if (!accounts.policy().has_fair_share && held_.empty()) return;
  for (const Machine::Summary& job : machine.summaries()) hold(job.account, job.held, job.rate);
}

const std::vector<std::size_t>& Accounting::budgets_of(AccountId account) const {
  return accounts_.group_accounts()[accounts_[account].group_account].budgets;
}

/// All that a job may yet cost is set against the present period, even if it will run into the
/// next. So no more can be carried into a period than that period can pay for.
void Accounting::count_budgets(const Machine& machine, Instant now) {
  std::vector<Instant> starts;
  for (const Budget& budget : accounts_.policy().budgets) {
    const BudgetPeriod period = period_at(budget, accounts_.policy().zone, now);
    const double used = accounts_.spent(budgets_.size(), period.first_month) / 3600;
    budgets_.push_back(
        {.group = budget.group, .hours = budget.hours, .used = used, .renews = period.until});
    starts.push_back(period.from);
  }
  for (const Machine::Summary& job : machine.summaries()) {
    const auto cost = [&](Duration length) {
      return job.rate * in_seconds(std::max(length, 0ms)) / 3600;
    };
    for (const std::size_t i : budgets_of(job.account)) {
      budgets_[i].used += cost(std::min(now, job.until) - std::max(job.since, starts[i]));
      if (job.until != kNever) budgets_[i].committed += cost(job.until - now);
    }
  }
}

void Accounting::count_usage(const Machine& machine, Instant now) {
  if (!member_usage_.empty()) return;
  const Duration half_life = accounts_.policy().half_life;
  for (const Accounts::Member& member : accounts_.members())
    member_usage_.push_back(member.usage.at(now, half_life));
  for (const Machine::Summary& job : machine.summaries()) {
    member_usage_[accounts_[job.account].member] +=
        DecayedUsage::of_attempt(job.rate, job.since, now, half_life).cpu_seconds;
  }
  for (std::size_t i = 0; i < member_usage_.size(); ++i) load(i, member_usage_[i]);
}

void Accounting::load(std::size_t member, double billed_seconds) {
  member_loads_[member] += billed_seconds / accounts_.members()[member].share;
  const std::vector<Accounts::GroupAccount>& groups = accounts_.group_accounts();
  for (std::optional at = accounts_.members()[member].group_account; at; at = groups[*at].parent)
    group_loads_[*at] += billed_seconds / groups[*at].share;
}

void Accounting::hold(AccountId account, const Totals& held, double rate) {
  for (const std::size_t cap : accounts_[account].caps) {
    if (accounts_.caps()[cap].limit->per == Limit::Per::kJob) continue;
    held_[cap].jobs += held.jobs;
    held_[cap].nodes += held.nodes;
    held_[cap].resources += held.resources;
  }
  if (accounts_.policy().has_fair_share)
    load(accounts_[account].member, rate * seconds_ahead(accounts_.policy()));
}

void Accounting::add(AccountId account, const Totals& held, Duration length) {
  const double rate = accounts_.rate_of(account, held.resources);
  hold(account, held, rate);
  if (length == kNoLimit) return;
  for (const std::size_t i : budgets_of(account))
    budgets_[i].committed += rate * in_seconds(length) / 3600;
}

std::optional<Overdraft> Accounting::overdraft(AccountId account, const Totals& more,
                                               Duration length) const {
  constexpr double kRounding = 1e-9;  // Or a job that costs just what is left might not start.
  if (budgets_.empty() || budgets_of(account).empty()) return std::nullopt;
  const double rate = accounts_.rate_of(account, more.resources);
  if (rate == 0) return std::nullopt;
  const double cost = length == kNoLimit ? std::numeric_limits<double>::infinity()
                                         : rate * in_seconds(length) / 3600;
  for (const std::size_t i : budgets_of(account)) {
    if (cost > budgets_[i].left() + kRounding) return Overdraft{&budgets_[i], cost};
  }
  return std::nullopt;
}

std::optional<resource::Excess> find_excess(const Limit& limit, const Totals& held,
                                            const Totals& more) {
  if (limit.jobs && more.jobs != 0 && held.jobs + more.jobs > limit.jobs)
    return resource::Excess{"job", *limit.jobs, held.jobs};
  if (limit.nodes && more.nodes != 0 && held.nodes + more.nodes > limit.nodes)
    return resource::Excess{"node", *limit.nodes, held.nodes};
  return find_excess(limit.resources, held.resources, more.resources);
}

std::optional<ExceededLimit> Accounting::excess(AccountId account, const Totals& more) const {
  for (const std::size_t index : accounts_[account].caps) {
    const Accounts::Cap& cap = accounts_.caps()[index];
    if (auto found = find_excess(*cap.limit, held_[index], more))
      return ExceededLimit{&cap, std::move(*found)};
  }
  return std::nullopt;
}

bool Accounting::never_allows(AccountId account, const Totals& least) const {
  return std::ranges::any_of(accounts_[account].caps, [&](std::size_t cap) {
    return find_excess(*accounts_.caps()[cap].limit, {}, least).has_value();
  });
}

std::vector<ShareUsage> Accounting::of_groups_and_members() const {
  const std::vector<Accounts::GroupAccount>& groups = accounts_.group_accounts();
  const std::size_t top = groups.size();
  std::vector<ShareUsage> rows;
  std::vector<std::size_t> parents;
  std::vector<double> loads;
  for (std::size_t i = 0; i < top; ++i) {
    ShareUsage row{.group = groups[i].group, .share = groups[i].share};
    if (const auto parent = groups[i].parent) {
      row.ancestors = rows[*parent].ancestors;
      row.ancestors.push_back(rows[*parent].group);
    }
    rows.push_back(std::move(row));
    parents.push_back(groups[i].parent.value_or(top));
    loads.push_back(group_loads_[i] * groups[i].share);
  }
  for (std::size_t i = 0; i < member_usage_.size(); ++i) {
    const Accounts::Member& member = accounts_.members()[i];
    rows.push_back({.group = groups[member.group_account].group,
                    .user = member.user,
                    .share = member.share,
                    .cpu_hours = member_usage_[i] / 3600,
                    .ancestors = rows[member.group_account].ancestors});
    parents.push_back(member.group_account);
    loads.push_back(member_loads_[i] * member.share);
  }

  struct Siblings {
    double shares = 0;
    double hours = 0;
    double loads = 0;
  };
  std::vector<Siblings> under(top + 1);
  // Each row comes after its parent, so a group's sums are whole by the time that it is reached.
  for (std::size_t i = rows.size(); i-- > 0;) {
    if (i < top) rows[i].cpu_hours = under[i].hours;
    under[parents[i]].shares += rows[i].share;
    under[parents[i]].hours += rows[i].cpu_hours;
    under[parents[i]].loads += loads[i];
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Siblings& all = under[parents[i]];
    rows[i].share_fraction = rows[i].share / all.shares;
    rows[i].usage_fraction = fraction(rows[i].cpu_hours, all.hours);
    rows[i].factor = factor_of(fraction(loads[i], all.loads), rows[i].share_fraction);
  }
  return rows;
}

std::vector<ShareUsage> Accounting::of_groups() const {
  std::vector<ShareUsage> rows = of_groups_and_members();
  rows.resize(accounts_.group_accounts().size());
  return rows;
}

std::vector<ShareUsage> Accounting::of_members() const {
  std::vector<ShareUsage> rows = of_groups_and_members();
  std::erase_if(rows, [](const ShareUsage& row) { return !row.user; });
  return rows;
}

}  // namespace muster::schedule
