#include "schedule/policy.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/ids.h"

namespace muster::schedule {
bool is_among(const UserInfo& user_info, const Strings& names) {
  return std::ranges::any_of(names, [&](std::string_view name) {
    if (name.starts_with('@')) return std::ranges::count(user_info.groups, name.substr(1)) != 0;
    return name == user_info.name || parse_integer<std::uint32_t>(name) == number(user_info.user);
  });
}

bool is_listed(std::string_view name, const Strings& list) {
  return list.empty() || std::ranges::count(list, name) != 0;
}

Result<QueueOrder> parse_order(std::string_view name) {
  if (const auto order = from_label<QueueOrder>(name)) return *order;
  return fail({.cause = fmt::format("there is no policy '{}'", name),
               .remedy = "there are: default, easy, fcfs"});
}

double Billing::rate_of(const resource::Amounts& held) const {
  double rate = 0;
  const auto count = [&](double weight, std::uint64_t amount) {
    const double part = weight * static_cast<double>(amount);
    rate = takes_largest ? std::max(rate, part) : rate + part;
  };
  count(cpu, held.cpus);
  count(memory_gib / 1024, held.memory_mib);
  count(gpu, held.gpus);
  for (const auto& [name, weight] : named) count(weight, resource::amount_of(held.named, name));
  return rate;
}

std::string describe_scope(const Limit& limit) {
  std::string scope;
  if (!limit.queues.empty() && limit.per != Limit::Per::kQueue)
    scope += " in " + join(limit.queues, ", ");
  if (!limit.groups.empty() && limit.per != Limit::Per::kGroup)
    scope += " for the group " + join(limit.groups, ", ");
  if (!limit.qos.empty()) scope += " with the QOS " + join(limit.qos, ", ");
  return scope;
}

double Group::share_of(const UserInfo& user_info) const {
  if (member_shares.empty()) return 1;
  Strings names{user_info.name, std::to_string(number(user_info.user))};
  for (const std::string& unix_group : user_info.groups) names.push_back("@" + unix_group);
  for (const std::string& one : names) {
    if (const auto found = member_shares.find(one); found != member_shares.end())
      return found->second;
  }
  return 1;
}

const QueuePolicy* Policy::queue(std::string_view name) const {
  const auto found = std::ranges::find(queues, name, &QueuePolicy::name);
  return found == queues.end() ? nullptr : &*found;
}

const Group* Policy::group(std::string_view name) const {
  const auto found = std::ranges::find(groups, name, &Group::name);
  return found == groups.end() ? nullptr : &*found;
}

const Qos* Policy::qos(std::string_view name) const {
  const auto found = std::ranges::find(qualities, name, &Qos::name);
  return found == qualities.end() ? nullptr : &*found;
}

Strings Policy::lineage(const std::string& name) const {
  Strings names{name};
  for (const Group* one = group(name); one != nullptr && !one->parent.empty();
       one = group(one->parent))
    names.push_back(one->parent);
  return names;
}

bool Policy::may_charge(const UserInfo& user_info, const Group& asked) const {
  if (asked.members.empty() && std::ranges::count(groups, asked.name, &Group::parent) != 0)
    return false;
  for (const Group* one = &asked; one != nullptr; one = group(one->parent)) {
    if (!one->members.empty() || one->is_closed) return is_among(user_info, one->members);
  }
  return true;
}

bool Policy::may_use(const Qos& asked, const JobClass& job) const {
  const auto is_open_to = [&](const std::string& name) { return is_listed(name, asked.groups); };
  return (asked.users.empty() || is_among(job.user, asked.users)) &&
         is_listed(job.queue, asked.queues) &&
         (asked.groups.empty() || std::ranges::any_of(lineage(job.group), is_open_to));
}

std::string Policy::default_qos(const std::string& name) const {
  for (const Group* one = group(name); one != nullptr; one = group(one->parent)) {
    if (!one->default_qos.empty()) return one->default_qos;
  }
  return std::string(qos(kNormalQos) != nullptr ? kNormalQos : "");
}

JobClass Policy::classify(UserInfo user_info, std::string group_name, std::string queue_name,
                          const std::string& asked_qos) const {
  JobClass job{std::move(user_info), std::move(group_name), std::move(queue_name)};
  if (qualities.empty()) return job;
  const Qos* asked = qos(asked_qos);
  job.qos = asked != nullptr && may_use(*asked, job) ? asked_qos : default_qos(job.group);
  return job;
}

double Policy::rate_of(const JobClass& job, const resource::Amounts& held) const {
  const QueuePolicy* named = queue(job.queue);
  const QueuePolicy& in = named != nullptr ? *named : queues.front();
  const Qos* quality = qos(job.qos);
  if (in.is_background) return 0;
  return in.billing.rate_of(held) * (quality != nullptr ? quality->usage_factor : 1);
}

std::string Policy::group_for(const UserInfo& user_info, const std::string& account) const {
  if (!has_groups()) {
    if (!account.empty()) return account;
    if (!user_info.groups.empty()) return user_info.groups.front();
  }
  const Group* asked = group(account);
  if (asked != nullptr && may_charge(user_info, *asked)) return account;
  for (const auto list : {&Group::default_for, &Group::members}) {
    for (const Group& one : groups) {
      if (is_among(user_info, one.*list)) return one.name;
    }
  }
  return std::string(kOtherGroup);
}

std::string Policy::heir_of(const UserInfo& user_info, const std::string& name) const {
  return group(name) != nullptr || name == kOtherGroup ? name : group_for(user_info, name);
}

Strings Policy::subjects(const Limit& limit, const JobClass& job) const {
  using Per = Limit::Per;
  if (!is_listed(job.queue, limit.queues) || !is_listed(job.qos, limit.qos) ||
      (!limit.users.empty() && !is_among(job.user, limit.users)) ||
      is_among(job.user, limit.except))
    return {};
  const QueuePolicy* in = queue(job.queue);
  if (in != nullptr && in->is_background && limit.queues.empty() && limit.per != Per::kJob)
    return {};

  Strings counted = limit.groups.empty() ? Strings{job.group} : lineage(job.group);
  std::erase_if(counted, [&](const std::string& name) { return !is_listed(name, limit.groups); });
  if (counted.empty() || limit.per == Per::kGroup) return counted;
  if (limit.per == Per::kUser) return {std::to_string(number(job.user.user))};
  return {limit.per == Per::kQueue ? job.queue : ""};
}

}  // namespace muster::schedule
