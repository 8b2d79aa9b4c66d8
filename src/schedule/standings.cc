#include "schedule/standings.h"

#include <algorithm>
#include <cmath>

namespace muster::schedule {
namespace {

/// A running job is charged for so long ahead. Otherwise one user could fill an idle cluster in a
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

Standings::Standings(const Accounts& accounts, const Machine& machine, Instant now)
    : accounts_(accounts),
      held_(accounts.caps().size()),
      team_loads_(accounts.teams().size()),
      member_loads_(accounts.members().size()) {
  if (accounts.policy().has_fair_share) count_usage(machine, now);
  if (!accounts.policy().has_fair_share && held_.empty()) return;
  for (const Machine::Summary& job : machine.summaries()) add(job.account, job.held);
}

void Standings::count_usage(const Machine& machine, Instant now) {
  if (!member_usage_.empty()) return;
  const Duration half_life = accounts_.policy().half_life;
  for (const Accounts::Member& member : accounts_.members())
    member_usage_.push_back(member.usage.at(now, half_life));
  for (const Machine::Summary& job : machine.summaries()) {
    if (job.is_background) continue;
    member_usage_[accounts_[job.account].member] +=
        FadingUsage::of_run(job.held.cpus, job.since, now, half_life).cpu_seconds;
  }
  for (std::size_t i = 0; i < member_usage_.size(); ++i)
    load({.team = accounts_.members()[i].team, .member = i}, member_usage_[i]);
}

void Standings::load(const Accounts::Account& account, double cpu_seconds) {
  member_loads_[account.member] += cpu_seconds;
  team_loads_[account.team] += cpu_seconds / accounts_.teams()[account.team].share;
}

void Standings::add(AccountId account, const Tally& held) {
  for (const std::size_t cap : accounts_[account].caps) {
    held_[cap].jobs += held.jobs;
    held_[cap].cpus += held.cpus;
    held_[cap].gpus += held.gpus;
  }
  if (accounts_.policy().has_fair_share && !accounts_.queue_of(account).is_background)
    load(accounts_[account], static_cast<double>(held.cpus) * seconds_ahead(accounts_.policy()));
}

std::optional<Excess> Standings::excess(AccountId account, const Tally& more) const {
  for (const std::size_t index : accounts_[account].caps) {
    const Accounts::Cap& cap = accounts_.caps()[index];
    const Limit& limit = *cap.limit;
    const Tally& held = held_[index];
    if (limit.jobs && more.jobs != 0 && held.jobs + more.jobs > limit.jobs)
      return Excess{&cap, "job", *limit.jobs, held.jobs};
    if (limit.cpus && held.cpus + more.cpus > limit.cpus)
      return Excess{&cap, "CPU", *limit.cpus, held.cpus};
    if (limit.gpus && more.gpus != 0 && held.gpus + more.gpus > limit.gpus)
      return Excess{&cap, "GPU", *limit.gpus, held.gpus};
  }
  return std::nullopt;
}

bool Standings::never_allows(AccountId account, const Tally& least) const {
  return std::ranges::any_of(accounts_[account].caps, [&](std::size_t cap) {
    const Limit& limit = *accounts_.caps()[cap].limit;
    return limit.jobs == 0U || least.cpus > limit.cpus.value_or(least.cpus) ||
           least.gpus > limit.gpus.value_or(least.gpus);
  });
}

std::vector<Standing> Standings::of_teams() const {
  std::vector<Standing> standings;
  double shares = 0;
  double loads = 0;
  for (const Accounts::Team& team : accounts_.teams()) {
    loads += team_loads_[standings.size()] * team.share;
    shares += team.share;
    standings.push_back({.group = team.group, .share = team.share});
  }
  double hours = 0;
  for (std::size_t i = 0; i < member_usage_.size(); ++i) {
    standings[accounts_.members()[i].team].cpu_hours += member_usage_[i] / 3600;
    hours += member_usage_[i] / 3600;
  }
  for (std::size_t i = 0; i < standings.size(); ++i) {
    Standing& team = standings[i];
    team.share_fraction = team.share / shares;
    team.usage_fraction = fraction(team.cpu_hours, hours);
    team.factor = factor_of(fraction(team_loads_[i] * team.share, loads), team.share_fraction);
  }
  return standings;
}

std::vector<Standing> Standings::of_members() const {
  const std::vector<Standing> teams = of_teams();
  std::vector<double> sizes(teams.size());
  for (const Accounts::Member& member : accounts_.members()) ++sizes[member.team];
  std::vector<Standing> standings;
  for (std::size_t i = 0; i < member_usage_.size(); ++i) {
    const Accounts::Member& member = accounts_.members()[i];
    const Standing& team = teams[member.team];
    const double hours = member_usage_[i] / 3600;
    const double share_fraction = 1 / sizes[member.team];
    const double load = fraction(member_loads_[i], team_loads_[member.team] * team.share);
    standings.push_back({team.group, member.user, 1, share_fraction, hours,
                         fraction(hours, team.cpu_hours), factor_of(load, share_fraction)});
  }
  return standings;
}

}  // namespace muster::schedule
