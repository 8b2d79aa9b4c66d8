#include "schedule/accounts.h"

#include <cmath>
#include <numbers>

#include "base/ids.h"

namespace muster::schedule {
namespace {

double fading_over(Duration length, Duration half_life) {
  return std::exp2(-in_seconds(std::max(length, 0ms)) / in_seconds(half_life));
}

}  // namespace

DecayedUsage DecayedUsage::of_attempt(std::uint64_t cpus, Instant from, Instant until,
                                      Duration half_life) {
  const double for_ever = static_cast<double>(cpus) * in_seconds(half_life) / std::numbers::ln2;
  return {for_ever * (1 - fading_over(until - from, half_life)), until};
}

double DecayedUsage::at(Instant now, Duration half_life) const {
  return cpu_seconds * fading_over(now - as_of, half_life);
}

void DecayedUsage::add(const DecayedUsage& more, Duration half_life) {
  const Instant later = std::max(as_of, more.as_of);
  *this = {at(later, half_life) + more.at(later, half_life), later};
}

Accounts::Accounts(std::shared_ptr<const Policy> policy) : policy_(std::move(policy)) {
  for (const Group& group : policy_->groups) group_account_of(group.name);
}

std::size_t Accounts::group_account_of(const std::string& group) {
  const auto [entry, is_new] = group_index_.try_emplace(group, group_accounts_.size());
  const Group* stated = is_new ? policy_->group(group) : nullptr;
  if (is_new) group_accounts_.push_back({group, stated != nullptr ? stated->share : 1});
  return entry->second;
}

std::size_t Accounts::member_of(const std::string& group, UserId user) {
  const std::size_t group_account = group_account_of(group);
  const auto [entry, is_new] = member_index_.try_emplace({group_account, user}, members_.size());
  if (is_new) members_.push_back({group_account, user});
  return entry->second;
}

AccountId Accounts::open(const UserInfo& user_info, const std::string& group,
                         const std::string& queue) {
  const QueuePolicy* found = policy_->queue(queue);
  Account account{
      .user = user_info.user,
      .group_account = group_account_of(group),
      .member = member_of(group, user_info.user),
      .queue = found != nullptr ? static_cast<std::size_t>(found - policy_->queues.data()) : 0};
  const auto [entry, is_new] = account_index_.try_emplace({account.member, account.queue},
                                                          id_at<AccountId>(accounts_.size()));
  if (!is_new) return entry->second;

  for (const Limit& limit : policy_->limits) {
    if (!policy_->applies(limit, user_info, group, queue)) continue;
    const std::string subject = limit.per == Limit::Per::kGroup ? group
                                : limit.per == Limit::Per::kQueue
                                    ? queue
                                    : std::to_string(number(user_info.user));
    const auto [cap, is_first] = cap_index_.try_emplace({&limit, subject}, caps_.size());
    if (is_first) caps_.push_back({&limit, subject});
    account.caps.push_back(cap->second);
  }
  accounts_.push_back(std::move(account));
  return entry->second;
}

void Accounts::charge(const std::string& group, UserId user, const DecayedUsage& usage) {
  const std::size_t member = member_of(group, user);
  members_[member].usage.add(usage, policy_->half_life);
}

void Accounts::charge(AccountId account, const DecayedUsage& usage) {
  members_[(*this)[account].member].usage.add(usage, policy_->half_life);
}

bool Accounts::is_due_a_rescue(AccountId id, Instant now) const {
  return group_accounts_[rescue_group(id)].next_rescue <= now;
}

void Accounts::note_rescue(AccountId id, Instant now) {
  group_accounts_[rescue_group(id)].next_rescue = now + policy_->overdue_after;
}

}  // namespace muster::schedule
