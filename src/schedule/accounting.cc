#include "schedule/accounting.h"

#include <algorithm>
#include <cmath>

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
  if (accounts.policy().has_fair_share) count_usage(machine, now);
  if (!accounts.policy().has_fair_share && held_.empty()) return;
  for (const Machine::Summary& job : machine.summaries()) add(job.account, job.held);
}

void Accounting::count_usage(const Machine& machine, Instant now) {
  if (!member_usage_.empty()) return;
  const Duration half_life = accounts_.policy().half_life;
  for (const Accounts::Member& member : accounts_.members())
    member_usage_.push_back(member.usage.at(now, half_life));
  for (const Machine::Summary& job : machine.summaries()) {
    if (job.is_background) continue;
    member_usage_[accounts_[job.account].member] +=
        DecayedUsage::of_attempt(job.held.resources.cpus, job.since, now, half_life).cpu_seconds;
  }
  for (std::size_t i = 0; i < member_usage_.size(); ++i)
    load({.group_account = accounts_.members()[i].group_account, .member = i}, member_usage_[i]);
}

void Accounting::load(const Accounts::Account& account, double cpu_seconds) {
  member_loads_[account.member] += cpu_seconds;
  group_loads_[account.group_account] +=
      cpu_seconds / accounts_.group_accounts()[account.group_account].share;
}

void Accounting::add(AccountId account, const Totals& held) {
  for (const std::size_t cap : accounts_[account].caps) {
    held_[cap].jobs += held.jobs;
    held_[cap].resources += held.resources;
  }
  if (accounts_.policy().has_fair_share && !accounts_.queue_of(account).is_background)
    load(accounts_[account],
         static_cast<double>(held.resources.cpus) * seconds_ahead(accounts_.policy()));
}

std::optional<resource::Excess> find_excess(const Limit& limit, const Totals& held,
                                            const Totals& more) {
  if (limit.jobs && more.jobs != 0 && held.jobs + more.jobs > limit.jobs)
    return resource::Excess{"job", *limit.jobs, held.jobs};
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

std::vector<ShareUsage> Accounting::of_groups() const {
  std::vector<ShareUsage> accounting;
  double shares = 0;
  double loads = 0;
  for (const Accounts::GroupAccount& group_account : accounts_.group_accounts()) {
    loads += group_loads_[accounting.size()] * group_account.share;
    shares += group_account.share;
    accounting.push_back({.group = group_account.group, .share = group_account.share});
  }
  double hours = 0;
  for (std::size_t i = 0; i < member_usage_.size(); ++i) {
    accounting[accounts_.members()[i].group_account].cpu_hours += member_usage_[i] / 3600;
    hours += member_usage_[i] / 3600;
  }
  for (std::size_t i = 0; i < accounting.size(); ++i) {
    ShareUsage& group_account = accounting[i];
    group_account.share_fraction = group_account.share / shares;
    group_account.usage_fraction = fraction(group_account.cpu_hours, hours);
    group_account.factor = factor_of(fraction(group_loads_[i] * group_account.share, loads),
                                     group_account.share_fraction);
  }
  return accounting;
}

std::vector<ShareUsage> Accounting::of_members() const {
  const std::vector<ShareUsage> group_accounts = of_groups();
  std::vector<double> sizes(group_accounts.size());
  for (const Accounts::Member& member : accounts_.members()) ++sizes[member.group_account];
  std::vector<ShareUsage> accounting;
  for (std::size_t i = 0; i < member_usage_.size(); ++i) {
    const Accounts::Member& member = accounts_.members()[i];
    const ShareUsage& group_account = group_accounts[member.group_account];
    const double hours = member_usage_[i] / 3600;
    const double share_fraction = 1 / sizes[member.group_account];
    const double load =
        fraction(member_loads_[i], group_loads_[member.group_account] * group_account.share);
    accounting.push_back({group_account.group, member.user, 1, share_fraction, hours,
                          fraction(hours, group_account.cpu_hours),
                          factor_of(load, share_fraction)});
  }
  return accounting;
}

}  // namespace muster::schedule
