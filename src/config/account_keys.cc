#include "config/account_keys.h"

#include <algorithm>

#include "config/name_lists.h"
#include "resource/gpus.h"
#include "schedule/months.h"
#include "schedule/placement.h"

namespace muster::config {
namespace {

using namespace settings;
using schedule::Limit;

Result<Limit::Per> limit_scope(Value value) {
  if (const auto per = from_label<Limit::Per>(text(value).value_or(""))) return *per;
  return fail({.cause = R"(this must be "job", "user", "group", "queue" or "cluster")"});
}

Result<int> months_of_period(Value value) {
  for (const auto& [word, months] :
       {std::pair{"month", 1}, {"quarter", 3}, {"year", 12}, {"once", 0}}) {
    if (text(value) == word) return months;
  }
  return fail({.cause = R"(this must be "month", "quarter", "year" or "once")"});
}

std::vector<schedule::Group> groups_with_other(const schedule::Policy& policy) {
  std::vector<schedule::Group> groups = policy.groups;
  groups.push_back({std::string(schedule::kOtherGroup)});
  return groups;
}

/// Reads one name, which must be among those of `things`.
template <class Thing>
auto one_among(const std::vector<Thing>& things, std::string_view table_name) {
  const auto as_list = [](Value value) {
    return name(value).map([](auto one) { return Strings{std::move(one)}; });
  };
  return [read = among(things, table_name, as_list)](Value value) {
    return read(value).map([](const Strings& names) { return names.front(); });
  };
}

/// Reads a table such as { fpga = 2, "gpu:a100" = 1 }, in order of name. Agents discover the types
/// of GPUs, so only the other names can be checked.
template <class Named, class Read>
auto by_resource(const Config& config, Read read) {
  return [&config, read](Value value) -> Result<std::vector<Named>> {
    if (!value.is_table())
      return fail({.cause = "this must be a table", .remedy = "write it like { NAME = 2 }"});
    std::map<std::string, typename decltype(read(value))::value_type> found;
    for (const auto& [key, given] : *value.as_table()) {
      const std::string resource = lower_case(key.str());
      const auto has_it = [&](const NodeConfig& node) {
        return resource::amount_of(node.declared.named, resource) != 0;
      };
      if (resource::gpu_type_in(resource).empty() && std::ranges::none_of(config.nodes, has_it)) {
        return fail(
            {fmt::format("no node has the resource '{}'", resource), place_of(key.source()),
             R"(name one from the resources of [[nodes]], or a type of GPU like "gpu:a100")"});
      }
      const auto amount = read(given);
      if (!amount) return fail({amount.error().cause, place_of(given.source())});
      found[resource] = *amount;
    }
    std::vector<Named> all;
    all.reserve(found.size());
    for (const auto& [resource, amount] : found) all.push_back({resource, amount});
    return all;
  };
}

/// A list, which is empty for nobody, or a table that gives each member's share.
Result<void> read_members(Value value, schedule::Group& group) {
  if (const auto* shares = value.as_table()) {
    for (const auto& [key, given] : *shares) {
      const std::string member(key.str());
      const auto share =
          users(toml::value<std::string>(member)).and_then([&, node = &given](auto&&) {
            return real(1e-6, 1e9)(*node);
          });
      if (!share) {
        return fail({share.error().cause, place_of(key.source()),
                     R"(write it like members = { kim = 5, "j.lee" = 1 })"});
      }
      group.members.push_back(member);
      group.member_shares[member] = *share;
    }
  } else if (!value.is_array() || !value.as_array()->empty()) {
    return into(group.members, users)(value);
  }
  group.is_closed = group.members.empty();
  return {};
}

/// Reads a table such as { matlab = 2 }, and names each as limits count it.
Result<resource::NamedAmounts> licence_limits(Value value, const Config& config) {
  if (!value.is_table())
    return fail({.cause = "this must be a table", .remedy = "write it like { NAME = 2 }"});
  resource::NamedAmounts limits;
  for (const auto& [key, given] : *value.as_table()) {
    const std::string licence = lower_case(key.str());
    if (resource::amount_of(config.policy.licences, licence) == 0) {
      return fail({fmt::format("the site has no licence '{}'", licence), place_of(key.source()),
                   "name one from licences, at the top of the file"});
    }
    const auto most = integer<std::uint32_t>(0, 1'000'000'000)(given);
    if (!most) return fail({most.error().cause, place_of(given.source())});
    limits.push_back({std::string(schedule::kLicencePrefix) + licence, *most});
  }
  return limits;
}

/// Reads `keys`, which choose the jobs, and then the amounts.
Result<void> add_limit(Value value, Keys keys, Limit& limit, Config& config) {
  const auto amount = integer<std::uint32_t>(0, 1'000'000'000);
  resource::NamedAmounts licences;
  const auto read_licences = [&](Value table) { return licence_limits(table, config); };
  keys.insert(keys.end(), {{"jobs", into(limit.jobs, amount)},
                           {"submitted", into(limit.submitted, amount)},
                           {"nodes", into(limit.nodes, amount)},
                           {"cpus", into(limit.resources.cpus, amount)},
                           {"gpus", into(limit.resources.gpus, amount)},
                           {"memory", into(limit.resources.memory_mib, memory)},
                           {"resources", into(limit.resources.named,
                                              by_resource<resource::NamedAmount>(config, amount))},
                           {"licences", into(licences, read_licences)},
                           {"time", into(limit.time, length)}});
  if (auto read = read_table(value, keys); !read) return read;
  limit.resources.named.insert(limit.resources.named.end(), licences.begin(), licences.end());
  std::ranges::sort(limit.resources.named);
  if (!limit.jobs && !limit.submitted && !limit.nodes && !limit.time &&
      limit.resources == resource::StatedAmounts{}) {
    return fail(
        {.cause = "this limits nothing",
         .remedy = "give jobs, submitted, nodes, cpus, gpus, memory, resources, licences or time"});
  }
  if (limit.per == Limit::Per::kJob && (limit.jobs || limit.submitted))
    return fail(
        {.cause = "a limit for each job cannot count jobs", .remedy = "make it one for each user"});
  if (limit.per != Limit::Per::kJob && limit.time)
    return fail({.cause = "time can be limited only for each job",
                 .remedy = "for hours in all, add a [[budget]]"});
  if (limit.per == Limit::Per::kGroup && limit.groups.empty() && config.policy.groups.empty())
    return fail({.cause = "this is a limit for each group, and there is no [[group]]"});
  for (const std::string& user : limit.users) {
    if (std::ranges::count(limit.except, user) != 0)
      return fail({.cause = user + " is both among its users and excepted"});
  }
  config.policy.limits.push_back(limit);
  return {};
}

}  // namespace

Keys with_limit_keys(Keys keys, Strings Limit::*scope, const std::string& owner, Config& config) {
  const auto add = [&](const char* key, Limit::Per per) {
    keys.emplace_back(key, [&owner, &config, scope, per](Value value) {
      Limit limit{.per = per};
      limit.*scope = {owner};
      return add_limit(value, {}, limit, config);
    });
  };
  add("per_job", Limit::Per::kJob);
  add("per_user", Limit::Per::kUser);
  if (scope != &Limit::groups) add("per_group", Limit::Per::kGroup);
  add("total", scope == &Limit::groups   ? Limit::Per::kGroup
               : scope == &Limit::queues ? Limit::Per::kQueue
                                         : Limit::Per::kCluster);
  return keys;
}

Result<void> read_group(Value value, Config& config) {
  schedule::Policy& policy = config.policy;
  schedule::Group group;
  // Naming only earlier groups rules out a circle.
  const auto parent = [&](Value given) {
    return one_among(policy.groups, "group")(given).map_error([](Error error) {
      error.cause += " above this one";
      if (error.remedy.empty()) error.remedy = "put a parent before its subgroups";
      return error;
    });
  };
  const Keys keys{{"name", into(group.name, name)},
                  {"parent", into(group.parent, parent)},
                  {"share", into(group.share, real(1e-6, 1e9))},
                  {"members", [&](Value given) { return read_members(given, group); }},
                  {"default_for", into(group.default_for, users)},
                  {"default_qos", into(group.default_qos, name)}};
  auto read =
      read_table(value, with_limit_keys(keys, &Limit::groups, group.name, config)).and_then([&] {
        return check_new_name(group.name, policy.groups, "group");
      });
  if (!read) return read;
  for (const std::string& user : group.default_for) {
    if (std::ranges::count(group.members, user) == 0)
      return fail({.cause = user + " is in default_for, and not among the members"});
  }
  if (value.as_table()->contains("share") || !group.member_shares.empty())
    policy.has_fair_share = true;
  policy.groups.push_back(std::move(group));
  return {};
}

Result<void> read_qos(Value value, Config& config) {
  schedule::Policy& policy = config.policy;
  schedule::Qos qos;
  const std::vector<schedule::Group> groups = groups_with_other(policy);
  const Keys keys{{"name", into(qos.name, name)},
                  {"priority", into(qos.priority, integer(-1'000'000, 1'000'000))},
                  {"users", into(qos.users, users)},
                  {"groups", into(qos.groups, among(groups, "group", texts))},
                  {"queues", into(qos.queues, among(policy.queues, "queue", texts))},
                  {"usage_factor", into(qos.usage_factor, real(0, 1e6))}};
  return read_table(value, with_limit_keys(keys, &Limit::qos, qos.name, config))
      .and_then([&] { return check_new_name(qos.name, policy.qualities, "QOS level"); })
      .map([&] { policy.qualities.push_back(qos); });
}

Result<void> check_default_qos(Value value, const schedule::Policy& policy) {
  const auto check = [&](Value given) {
    return one_among(policy.qualities, "qos")(given).and_then(
        [&](const std::string& qos) -> Result<void> {
          const std::string group = *text(*value.as_table()->get("name"));
          const auto is_open_to = [&](const std::string& one) {
            return schedule::is_listed(one, policy.qos(qos)->groups);
          };
          if (std::ranges::any_of(policy.lineage(group), is_open_to)) return {};
          return fail({.cause = fmt::format("the group {} may not use the QOS {}", group, qos),
                       .remedy = "add it to the groups of that [[qos]]"});
        });
  };
  return read_keys(*value.as_table(), {{"default_qos", check}});
}

Result<void> read_limit(Value value, Config& config) {
  const schedule::Policy& policy = config.policy;
  const std::vector<schedule::Group> groups = groups_with_other(policy);
  Limit limit;
  return add_limit(value,
                   {{"per", into(limit.per, limit_scope)},
                    {"users", into(limit.users, users)},
                    {"except", into(limit.except, users)},
                    {"groups", into(limit.groups, among(groups, "group", texts))},
                    {"queues", into(limit.queues, among(policy.queues, "queue", texts))},
                    {"qos", into(limit.qos, among(policy.qualities, "qos", texts))}},
                   limit, config);
}

Result<void> read_budget(Value value, Config& config) {
  schedule::Policy& policy = config.policy;
  const std::vector<schedule::Group> groups = groups_with_other(policy);
  const auto month = [](Value given) {
    return text(given).and_then(parse_month).map(schedule::month_number);
  };
  schedule::Budget budget;
  auto read = read_table(value, {{"group", into(budget.group, one_among(groups, "group"))},
                                 {"hours", into(budget.hours, real(0, 1e12))},
                                 {"period", into(budget.months, months_of_period)},
                                 {"from", into(budget.first_month, month)}});
  if (!read) return read;
  if (budget.group.empty() || !value.as_table()->contains("hours"))
    return fail({.cause = "a budget needs group and hours"});
  if (policy.groups.empty())
    return fail({.cause = "this is a budget for a group, and there is no [[group]]"});
  if (budget.months == 0 && budget.first_month == 0) {
    return fail({.cause = "a budget that is given once needs its first month",
                 .remedy = R"(add a line like from = "2031-03")"});
  }
  for (const schedule::Budget& other : policy.budgets) {
    if (other.group == budget.group && other.months == budget.months)
      return fail({.cause = fmt::format("{} has two budgets with this period", budget.group),
                   .remedy = "add their hours up in one"});
  }
  policy.budgets.push_back(std::move(budget));
  return {};
}

Result<void> read_billing(Value value, const Config& config, schedule::Billing& billing) {
  const auto weight = real(0, 1e6);
  return read_table(
      value, {{"cpu", into(billing.cpu, weight)},
              {"memory_gib", into(billing.memory_gib, weight)},
              {"gpu", into(billing.gpu, weight)},
              {"resources",
               into(billing.named, by_resource<std::pair<std::string, double>>(config, weight))},
              {"largest_only", into(billing.takes_largest, flag)}});
}

}  // namespace muster::config
