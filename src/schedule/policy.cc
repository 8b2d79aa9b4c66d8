#include "schedule/policy.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/ids.h"

namespace muster::schedule {
namespace {

constexpr std::array<std::string_view, 3> kOrders{"default", "easy", "fcfs"};

}  // namespace

bool is_among(const Person& person, const Strings& names) {
  return std::ranges::any_of(names, [&](std::string_view name) {
    if (name.starts_with('@')) return std::ranges::count(person.groups, name.substr(1)) != 0;
    return name == person.name || parse_integer<std::uint32_t>(name) == number(person.user);
  });
}

bool is_listed(std::string_view name, const Strings& list) {
  return list.empty() || std::ranges::count(list, name) != 0;
}

Result<Order> parse_order(std::string_view name) {
  const auto* found = std::ranges::find(kOrders, name);
  if (found != kOrders.end()) return static_cast<Order>(found - kOrders.begin());
  return fail({.cause = fmt::format("there is no policy '{}'", name),
               .remedy = "there are: default, easy, fcfs"});
}

std::string_view label(Order order) { return kOrders.at(number(order)); }

std::string_view label(Limit::Per per) {
  constexpr std::array<std::string_view, 3> kLabels{"user", "group", "queue"};
  return kLabels.at(number(per));
}

const QueuePolicy* Policy::queue(std::string_view name) const {
  const auto found = std::ranges::find(queues, name, &QueuePolicy::name);
  return found == queues.end() ? nullptr : &*found;
}

const Group* Policy::group(std::string_view name) const {
  const auto found = std::ranges::find(groups, name, &Group::name);
  return found == groups.end() ? nullptr : &*found;
}

std::string Policy::group_for(const Person& person, const std::string& account) const {
  if (!has_groups()) {
    if (!account.empty()) return account;
    if (!person.groups.empty()) return person.groups.front();
  }
  const Group* asked = group(account);
  if (asked != nullptr && (asked->members.empty() || is_among(person, asked->members)))
    return account;
  for (const Group& one : groups) {
    if (is_among(person, one.members)) return one.name;
  }
  return std::string(kOtherGroup);
}

std::string Policy::heir_of(const Person& person, const std::string& name) const {
  return group(name) != nullptr || name == kOtherGroup ? name : group_for(person, name);
}

bool Policy::applies(const Limit& limit, const Person& person, std::string_view group_name,
                     std::string_view queue_name) const {
  const QueuePolicy* in = queue(queue_name);
  if (in != nullptr && in->is_background && limit.queues.empty()) return false;
  return is_listed(group_name, limit.groups) && is_listed(queue_name, limit.queues) &&
         (limit.users.empty() || is_among(person, limit.users)) && !is_among(person, limit.except);
}

}  // namespace muster::schedule
