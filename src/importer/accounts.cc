// Accounts and their users: shares, limits and budgets.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "importer/limits.h"
#include "schedule/policy.h"

namespace muster::importer {
namespace {

constexpr std::string_view kShareKeys = "Fairshare Share Shares";
constexpr double kLeastShare = 1e-6;

/// A dump writes Fairshare=parent as this number.
bool takes_parents_share(const Record& record) {
  return record.mentions(kShareKeys, "parent") || record.mentions(kShareKeys, "2147483647");
}

double stated_share(const Record& record, Audit& audit) {
  return std::clamp(audit.real(record.take(kShareKeys)).value_or(1), kLeastShare, 1e9);
}

double user_share(const Association& one, Audit& audit) {
  if (!takes_parents_share(one.record)) return stated_share(one.record, audit);
  audit.note(Fate::kChanged, *one.record.take(kShareKeys),
             "It stands for Fairshare=parent. The user has a share of 1, so within the account, "
             "whoever has used least goes first.");
  return 1;
}

/// With Fairshare=parent, an account's children compete with its siblings, so it gets their sum.
double account_share(const Account& account, Site& site) {
  if (!takes_parents_share(account.record)) return stated_share(account.record, site.audit);
  site.audit.note(
      Fate::kChanged, *account.record.take(kShareKeys),
      "It stands for Fairshare=parent. The group's share is the sum of its users' and subgroups'.");
  double sum = 0;
  for (const Association& one : account.users) sum += user_share(one, site.audit);
  for (const Account& child : site.associations.accounts) {
    if (child.parent == account.name) sum += account_share(child, site);
  }
  return std::clamp(sum, kLeastShare, 1e9);
}

void write_members(const Account& account, Site& site) {
  std::map<std::string, double> shares;
  Strings default_for;
  for (const Association& one : account.users) {
    const double share = user_share(one, site.audit);
    if (!shares.emplace(one.user, share).second)
      site.audit.note(Fate::kChanged, one.record.head(),
                      "A user has one share in a group, for all queues. The first was taken.");
    if (lower_case(one.record.text("DefaultAccount")) == account.name)
      default_for.push_back(one.user);
  }
  drop_repeats(default_for);
  if (!default_for.empty()) site.toml.set("default_for", toml_list(default_for));
  if (shares.empty()) site.toml.set("members", "[]");
  for (const auto& [user, share] : shares)
    site.toml.set("members." + toml_key(user), fmt::format("{}", share));
}

/// The Max limits that an account's users get, unless they have their own.
Limits inherited_limits(const Account& account, Site& site) {
  Limits limits;
  const auto lineage = site.associations.lineage(account);
  for (auto one = lineage.rbegin(); one != lineage.rend(); ++one)
    read_limits((*one)->record, LimitKind::kInherited, limits, site);
  return limits;
}

/// Slurm counts the usage that is left after decay, and sets it back to 0 with each reset period.
void write_budget(const Account& account, Site& site) {
  Setting* setting = account.record.find("GrpTRESMins");
  if (setting == nullptr || !site.enforces_limits) return;
  std::optional<double> minutes;
  for (const std::string& item : account.record.list("GrpTRESMins")) {
    const auto [tres, count] = cut(item, '=');
    if (parse_non_negative(count) && (tres == "billing" || (tres == "cpu" && !minutes)))
      minutes = parse_non_negative(count);
  }
  if (!minutes || contains(setting->value, ","))
    site.audit.note(
        Fate::kOpener, *setting,
        "A [[budget]] counts only billed hours. Give the other resources billing weights.");
  if (!minutes) return;

  const Record& cluster = site.conf.cluster;
  const Setting* decay = cluster.find("PriorityDecayHalfLife");
  const Duration half_life = decay != nullptr ? site.audit.minutes(decay).value_or(0ms) : 7 * 24h;
  const auto resets = [&](std::string_view word) {
    return cluster.mentions("PriorityUsageResetPeriod", word);
  };
  double hours = *minutes / 60;
  std::string period = resets("quarterly") ? "quarter" : resets("yearly") ? "year" : "month";
  std::string advice = "It is a [[budget]] of billed hours, so the group's jobs need time limits.";
  if (resets("daily") || resets("weekly")) {
    hours *= resets("daily") ? 30 : 30.0 / 7;
    advice += " Its period is a month, with as many more hours.";
  } else if (period == "month" && !resets("monthly") && half_life == 0ms) {
    period = "once";
  } else if (period == "month" && !resets("monthly")) {
    hours *= std::numbers::ln2 * in_seconds(30 * 24h) / in_seconds(half_life);
    advice +=
        " Slurm let the usage decay, so its hours are what could be used steadily in a month.";
  }
  site.audit.note(Fate::kChanged, *setting, advice);
  site.toml.table("[[budget]]", "GrpTRESMins, " + setting->place);
  site.toml.set("group", toml_string(account.name));
  site.toml.set("hours", fmt::format("{:.2f}", std::min(hours, 1e12)));
  site.toml.set("period", toml_string(period));
  if (period == "once") site.toml.set("from", R"("2000-01")", "All the history counts.");
}

/// An association for a partition goes before the user's general one, in that partition.
std::optional<Strings> queues_of(const Association& one, const Account& account, const Site& site) {
  Strings queues = site.queues;
  std::erase_if(queues, [&](const std::string& queue) {
    if (!one.partition.empty()) return queue != one.partition;
    return std::ranges::any_of(account.users, [&](const Association& other) {
      return other.partition == queue && other.user == one.user;
    });
  });
  if (queues.empty()) return std::nullopt;
  return queues == site.queues ? Strings{} : queues;
}

void write_user_limits(const Account& account, Site& site) {
  const Limits usual = inherited_limits(account, site);
  Strings unusual;
  std::map<std::pair<Limits, Strings>, Strings> users_with;
  for (const Association& one : account.users) {
    Limits limits = usual;
    read_limits(one.record, LimitKind::kInherited, limits, site);
    read_limits(one.record, LimitKind::kGroupWide, limits, site);
    const auto queues = queues_of(one, account, site);
    // A limit on a group would hold for the users of its subgroups too, who may have higher ones.
    if (limits == usual && !account.has_subaccounts && queues == Strings{}) continue;
    unusual.push_back(one.user);
    if (queues) users_with[{limits, *queues}].push_back(one.user);
  }
  drop_repeats(unusual);
  const std::string source =
      fmt::format("For the users of {}, {}", account.name, account.record.head().place);
  if (!account.has_subaccounts)
    write_limits(usual, {.except = unusual, .groups = {account.name}}, source, site.toml);
  for (const auto& [rules, users] : users_with)
    write_limits(rules.first, {.users = users, .groups = {account.name}, .queues = rules.second},
                 source, site.toml);
}

/// What is written for a user in a group holds in its subgroups too.
void note_users_of_ancestors(const Account& account, Site& site) {
  const auto lineage = site.associations.lineage(account);
  for (const Account* above : std::span(lineage).subspan(1)) {
    for (const Association& one : account.users) {
      if (std::ranges::count(above->users, one.user, &Association::user) == 0) continue;
      site.audit.note(Fate::kChanged, one.record.head(),
                      "This user is also in an account above this one, and any limits that they "
                      "have there hold here too.");
    }
  }
}

/// A user whose associations are all for partitions can use no others.
void write_partition_bans(const Account& account, Site& site) {
  std::map<std::string, std::set<std::string>> partitions;
  for (const Association& one : account.users) partitions[one.user].insert(one.partition);
  std::map<Strings, Strings> kept_out_of;
  for (const auto& [user, open] : partitions) {
    Strings queues = site.queues;
    std::erase_if(queues, [&, &open = open](const std::string& queue) {
      return open.contains("") || open.contains(queue);
    });
    if (!queues.empty()) kept_out_of[queues].push_back(user);
  }
  for (const auto& [queues, users] : kept_out_of)
    write_ban({.users = users, .groups = {account.name}, .queues = queues},
              "These have no association for those partitions.", site);
}

/// Muster charges a user who is in no group to "other", which Slurm may have as an account too.
void write_outsiders_ban(Site& site) {
  LimitScope scope{.groups = {std::string(schedule::kOtherGroup)}};
  for (const Account& account : site.associations.accounts) {
    if (std::ranges::count(site.associations.lineage(account), schedule::kOtherGroup,
                           &Account::name) == 0)
      continue;
    for (const Association& one : account.users) scope.except.push_back(one.user);
  }
  write_ban(scope, "AccountingStorageEnforce: a user who is in no group can run nothing.", site);
}

/// Slurm's tree has one root, and Muster's `sshare` follows Slurm's for such a tree.
void write_group(const Account& account, Site& site) {
  TomlText& toml = site.toml;
  toml.table("[[group]]", account.record.head().place);
  toml.set("name", toml_string(account.name));
  const Account* parent = site.associations.account(account.parent);
  if (parent != nullptr) {
    toml.set("parent", toml_string(account.parent));
    toml.set("share", fmt::format("{}", account_share(account, site)));
  } else {
    account.record.take(kShareKeys);
    toml.set("share", "1000", "Against the users who are in no group, whose share is 1.");
  }
  const std::string qos = default_qos_of(account, site);
  if (qos != (parent != nullptr ? default_qos_of(*parent, site) : "normal")) {
    // Where the group may not use "normal" either, its jobs must name a QOS, as in Slurm.
    if (!site.enforces_qos || account.qualities.contains(qos))
      toml.set("default_qos", toml_string(qos));
  }
  Limits limits;
  read_limits(account.record, LimitKind::kGroupWide, limits, site);
  write_own_limits(limits, toml);
  write_members(account, site);
}

}  // namespace

void write_groups(Site& site) {
  for (const Account& account : site.associations.accounts) write_group(account, site);
}

void write_association_limits(Site& site) {
  for (const Account& account : site.associations.accounts) {
    write_user_limits(account, site);
    write_budget(account, site);
    if (!site.enforces_associations) continue;
    write_partition_bans(account, site);
    note_users_of_ancestors(account, site);
  }
  if (!site.enforces_associations) return;
  if (site.has_accounts()) return write_outsiders_ban(site);
  write_ban({.except = {"root"}},
            "AccountingStorageEnforce, with no accounts. Take this out to let everybody in.", site);
  site.audit.note(Fate::kClosed, *site.conf.cluster.find("AccountingStorageEnforce"),
                  "Only users with associations could run jobs, so for now only root can. Import "
                  "again with --accounts, or take out the last [[limit]].");
}

}  // namespace muster::importer
