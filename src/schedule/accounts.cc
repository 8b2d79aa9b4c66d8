#include "schedule/accounts.h"

#include <cmath>
#include <numbers>

#include "base/ids.h"
#include "schedule/months.h"

namespace muster::schedule {
namespace {

double fading_over(Duration length, Duration half_life) {
  return std::exp2(-in_seconds(std::max(length, 0ms)) / in_seconds(half_life));
}

}  // namespace

DecayedUsage DecayedUsage::of_attempt(double rate, Instant from, Instant until,
                                      Duration half_life) {
  const double for_ever = rate * in_seconds(half_life) / std::numbers::ln2;
  return {for_ever * (1 - fading_over(until - from, half_life)), until};
}

double DecayedUsage::at(Instant now, Duration half_life) const {
  return cpu_seconds * fading_over(now - as_of, half_life);
}

void DecayedUsage::add(const DecayedUsage& more, Duration half_life) {
  const Instant later = std::max(as_of, more.as_of);
  *this = {at(later, half_life) + more.at(later, half_life), later};
}

Accounts::Accounts(std::shared_ptr<const Policy> policy)
    : policy_(std::move(policy)), spent_(policy_->budgets.size()) {
  for (const Group& group : policy_->groups) group_account_of(group.name);
}

std::size_t Accounts::group_account_of(const std::string& group) {
  if (const auto found = group_index_.find(group); found != group_index_.end())
    return found->second;
  const Group* stated = policy_->group(group);
  GroupAccount opened{group, stated != nullptr ? stated->share : 1};
  if (stated != nullptr && !stated->parent.empty()) {
    opened.parent = group_index_.at(stated->parent);
    opened.budgets = group_accounts_[*opened.parent].budgets;
  }
  for (std::size_t i = 0; i < policy_->budgets.size(); ++i) {
    if (policy_->budgets[i].group == group) opened.budgets.push_back(i);
  }
  group_accounts_.push_back(std::move(opened));
  return group_index_[group] = group_accounts_.size() - 1;
}

std::size_t Accounts::member_of(const std::string& group, UserId user) {
  const std::size_t group_account = group_account_of(group);
  const auto [entry, is_new] = member_index_.try_emplace({group_account, user}, members_.size());
  if (is_new) members_.push_back({group_account, user});
  return entry->second;
}

std::size_t Accounts::enrol(const UserInfo& user_info, const std::string& group) {
  const std::size_t member = member_of(group, user_info.user);
  if (const Group* stated = policy_->group(group))
    members_[member].share = stated->share_of(user_info);
  return member;
}

AccountId Accounts::open(const UserInfo& user_info, const std::string& group,
                         const std::string& queue, const std::string& asked_qos) {
  const JobClass job = policy_->classify(user_info, group, queue, asked_qos);
  const QueuePolicy* found = policy_->queue(queue);
  Account account{
      .user = user_info.user,
      .group_account = group_account_of(group),
      .member = enrol(user_info, group),
      .queue = found != nullptr ? static_cast<std::size_t>(found - policy_->queues.data()) : 0,
      .qos = policy_->qos(job.qos)};
  const auto [entry, is_new] = account_index_.try_emplace(
      {account.member, account.queue, account.qos}, id_at<AccountId>(accounts_.size()));
  if (!is_new) return entry->second;

  for (const Limit& limit : policy_->limits) {
    for (const std::string& subject : policy_->subjects(limit, job)) {
      const auto [cap, is_first] = cap_index_.try_emplace({&limit, subject}, caps_.size());
      if (is_first) caps_.push_back({&limit, subject});
      account.caps.push_back(cap->second);
    }
  }
  accounts_.push_back(std::move(account));
  return entry->second;
}

void Accounts::charge(const std::string& group, UserId user, const DecayedUsage& usage) {
  const std::size_t member = member_of(group, user);
  members_[member].usage.add(usage, policy_->half_life);
}

void Accounts::spend(const std::string& group, std::string_view month, double billed_seconds) {
  for (const std::size_t budget : group_accounts_[group_account_of(group)].budgets)
    spent_[budget][month_number(month)] += billed_seconds;
}

void Accounts::charge(AccountId account, double rate, Instant from, Instant until) {
  members_[(*this)[account].member].usage.add(
      DecayedUsage::of_attempt(rate, from, until, policy_->half_life), policy_->half_life);
  const GroupAccount& charged = group_accounts_[(*this)[account].group_account];
  if (charged.budgets.empty()) return;
  for (const PartOfMonth& part : split_by_month(policy_->zone, from, until))
    spend(charged.group, part.month, rate * in_seconds(part.until - part.from));
}

double Accounts::spent(std::size_t budget, int first_month) const {
  double sum = 0;
  for (auto month = spent_[budget].lower_bound(first_month); month != spent_[budget].end(); ++month)
    sum += month->second;
  return sum;
}

double Accounts::rate_of(AccountId account, const resource::Amounts& held) const {
  const QueuePolicy& queue = queue_of(account);
  const Qos* qos = (*this)[account].qos;
  if (queue.is_background) return 0;
  return queue.billing.rate_of(held) * (qos != nullptr ? qos->usage_factor : 1);
}

bool Accounts::is_due_a_rescue(AccountId id, Instant now) const {
  return group_accounts_[rescue_group(id)].next_rescue <= now;
}

void Accounts::note_rescue(AccountId id, Instant now) {
  group_accounts_[rescue_group(id)].next_rescue = now + policy_->overdue_after;
}

}  // namespace muster::schedule
