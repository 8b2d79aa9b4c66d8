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

const QueuePolicy* Policy::queue(std::string_view name) const {
  const auto found = std::ranges::find(queues, name, &QueuePolicy::name);
  return found == queues.end() ? nullptr : &*found;
}

const Group* Policy::group(std::string_view name) const {
  const auto found = std::ranges::find(groups, name, &Group::name);
  return found == groups.end() ? nullptr : &*found;
}

std::string Policy::group_for(const UserInfo& user_info, const std::string& account) const {
  if (!has_groups()) {
    if (!account.empty()) return account;
    if (!user_info.groups.empty()) return user_info.groups.front();
  }
  const Group* asked = group(account);
  if (asked != nullptr && (asked->members.empty() || is_among(user_info, asked->members)))
    return account;
  for (const Group& one : groups) {
    if (is_among(user_info, one.members)) return one.name;
  }
  return std::string(kOtherGroup);
}

std::string Policy::heir_of(const UserInfo& user_info, const std::string& name) const {
  return group(name) != nullptr || name == kOtherGroup ? name : group_for(user_info, name);
}

bool Policy::applies(const Limit& limit, const UserInfo& user_info, std::string_view group_name,
                     std::string_view queue_name) const {
  const QueuePolicy* in = queue(queue_name);
  if (in != nullptr && in->is_background && limit.queues.empty()) return false;
  return is_listed(group_name, limit.groups) && is_listed(queue_name, limit.queues) &&
         (limit.users.empty() || is_among(user_info, limit.users)) &&
         !is_among(user_info, limit.except);
}

}  // namespace muster::schedule
