// QOS, and who may use each.
#include <fmt/core.h>

#include <algorithm>

#include "importer/limits.h"

namespace muster::importer {
namespace {

bool is_allowed(const std::string& qos, const Association& association) {
  return association.qualities.contains(qos);
}

/// Slurm lists the QOS of each association. Muster opens a QOS to whole groups, and bans the rest.
struct QosAccess {
  Strings groups;
  Strings users;
  std::vector<LimitScope> bans;
};

QosAccess access_to(const std::string& qos, const Site& site) {
  QosAccess access;
  const std::vector<Account>& accounts = site.associations.accounts;
  const bool is_for_users = std::ranges::none_of(
      accounts, [&](const Account& one) { return one.qualities.contains(qos); });
  for (const Account& account : accounts) {
    for (const Association& one : account.users) {
      if (is_for_users && is_allowed(qos, one)) access.users.push_back(one.user);
    }
  }
  drop_repeats(access.users);

  std::set<std::string> covered;
  for (const Account& account : accounts) {
    const auto allows = [&](const Association& one) { return is_allowed(qos, one); };
    const bool is_wanted =
        account.qualities.contains(qos) || std::ranges::any_of(account.users, allows);
    if (!covered.contains(account.parent) && !is_wanted) continue;
    if (!covered.contains(account.parent)) access.groups.push_back(account.name);
    covered.insert(account.name);
    LimitScope ban{.groups = {account.name}, .qos = {qos}};
    if (!is_wanted && !account.has_subaccounts && !is_for_users) {
      access.bans.push_back(ban);
      continue;
    }
    for (const Association& one : account.users) {
      if (allows(one) || (is_for_users && std::ranges::count(access.users, one.user) == 0))
        continue;
      if (std::ranges::count(site.queues, one.partition) != 0) {
        access.bans.push_back(
            {.users = {one.user}, .groups = ban.groups, .queues = {one.partition}, .qos = ban.qos});
      } else if (one.partition.empty()) {
        ban.users.push_back(one.user);
      }
    }
    if (!ban.users.empty()) access.bans.push_back(ban);
  }
  if (access.groups.empty()) access.users = {"root"};
  return access;
}

/// Slurm takes the default QOS, or else the only one that is allowed, or else "normal".
std::string default_among(const std::string& stated, const std::set<std::string>& allowed) {
  return !stated.empty() ? stated : allowed.size() == 1 ? *allowed.begin() : "normal";
}

std::string stated_default(const Account& account, const Site& site) {
  for (const Account* one : site.associations.lineage(account)) {
    if (one->record.find("DefaultQOS") != nullptr)
      return lower_case(one->record.text("DefaultQOS"));
  }
  return "";
}

void note_users_defaults(Site& site) {
  for (const Account& account : site.associations.accounts) {
    const std::string stated = stated_default(account, site);
    const std::string usual = default_qos_of(account, site);
    for (const Association& one : account.users) {
      Setting* own = one.record.take("DefaultQOS");
      if (default_among(own != nullptr ? lower_case(own->value) : stated, one.qualities) == usual)
        continue;
      site.audit.note(
          Fate::kChanged, own != nullptr ? *own : one.record.head(),
          "Only a group has a default QOS. This user must name theirs, or a submit filter can.");
    }
  }
}

}  // namespace

std::string default_qos_of(const Account& account, const Site& site) {
  const std::string name = default_among(stated_default(account, site), account.qualities);
  const bool is_usable = site.qos_priorities.contains(name) &&
                         (!site.enforces_qos || account.qualities.contains(name));
  return is_usable ? name : "normal";
}

void rank_qualities(Site& site) {
  std::map<std::string, std::uint64_t> priorities;
  const auto add_names = [&](const std::set<std::string>& names) {
    for (const std::string& name : names) {
      if (is_plain_name(name)) priorities.try_emplace(name, 0);
    }
  };
  for (const Account& account : site.associations.accounts) {
    add_names(account.qualities);
    for (const Association& one : account.users) add_names(one.qualities);
  }
  // A level goes before fair share, so it stands only for a weight that did so too.
  const auto weight = [&](const char* key) {
    return site.audit.count(site.conf.cluster.find(key)).value_or(0);
  };
  const bool goes_first = weight("PriorityWeightQOS") > 0 &&
                          weight("PriorityWeightQOS") >= weight("PriorityWeightFairshare");
  for (const auto& [name, record] : site.associations.qualities) {
    Setting* setting = record.take("Priority");
    const std::uint64_t priority = site.audit.count(setting).value_or(0);
    priorities[name] = goes_first ? priority : 0;
    if (priority == 0 || goes_first) continue;
    site.audit.note(weight("PriorityWeightQOS") == 0 ? Fate::kUnneeded : Fate::kChanged, *setting,
                    "PriorityWeightQOS gave it less weight than fair share, or none. If you give "
                    "the [[qos]] a priority, that goes before fair share.");
  }
  // Slurm always has "normal". With no QOS at all, a job could name any.
  if (!priorities.empty()) priorities.try_emplace("normal", 0);
  std::set<std::uint64_t> distinct;
  for (const auto& [name, priority] : priorities) distinct.insert(priority);
  for (const auto& [name, priority] : priorities)
    site.qos_priorities[name] =
        static_cast<int>(std::distance(distinct.begin(), distinct.find(priority)));
}

void write_qualities(Site& site) {
  for (const auto& [name, priority] : site.qos_priorities) {
    const auto found = site.associations.qualities.find(name);
    const bool is_defined = found != site.associations.qualities.end();
    site.toml.table("[[qos]]", is_defined ? found->second.head().place : "Only its name is known.");
    site.toml.set("name", toml_string(name));
    if (priority != 0) site.toml.set("priority", std::to_string(priority));
    const QosAccess access =
        site.enforces_qos && site.has_accounts() ? access_to(name, site) : QosAccess{};
    if (!access.groups.empty()) site.toml.set("groups", toml_list(access.groups));
    if (!access.users.empty()) site.toml.set("users", toml_list(access.users));
    if (is_defined) {
      if (const double factor = site.audit.real(found->second.take("UsageFactor")).value_or(1);
          factor != 1)
        site.toml.set("usage_factor", fmt::format("{}", std::min(factor, 1e6)));
      Limits limits;
      read_limits(found->second, LimitKind::kOfQos, limits, site);
      write_own_limits(limits, site.toml);
      if (!limits.empty()) {
        site.audit.note(Fate::kChanged, found->second.head(),
                        "Every limit must hold. One of a QOS no longer lifts the same limit of an "
                        "account or a user.");
      }
    }
    for (const LimitScope& ban : access.bans) write_ban(ban, "These may not use the QOS.", site);
  }
  note_users_defaults(site);
}

}  // namespace muster::importer
