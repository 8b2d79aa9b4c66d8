#include "schedule/walk.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "schedule/timetable.h"

namespace muster::schedule {
namespace {

using Tier = Priority::Tier;

constexpr auto kIsLater = [](const SortKey& a, const SortKey& b) { return goes_after(a, b); };

/// Where one member lies deeper in the tree than the other, the other counts as having no load.
double load_at(Accounting::Loads loads, std::size_t depth) {
  return depth < loads.size() ? *loads[depth] : 0;
}

}  // namespace

bool goes_after(const SortKey& a, const SortKey& b) {
  if (a.tier != b.tier) return a.tier < b.tier;
  if (a.level != b.level) return a.level < b.level;
  if (a.loads.data() != b.loads.data()) {
    for (std::size_t depth = 0; depth < std::max(a.loads.size(), b.loads.size()); ++depth) {
      const double of_a = load_at(a.loads, depth);
      const double of_b = load_at(b.loads, depth);
      if (of_a != of_b) return of_a > of_b;
    }
  }
  if (a.age_priority != b.age_priority) return a.age_priority < b.age_priority;
  return a.arrival > b.arrival;
}

Ranker::Ranker(const Accounts& accounts, const Accounting& accounting, Instant now)
    : accounts_(accounts), accounting_(accounting), now_(now) {
  for (const QueuePolicy& queue : accounts.policy().queues)
    time_of_day_.push_back(priority_at(accounts.policy(), queue.name, now));
}

Priority Ranker::priority_of(const Queue::QueuedJob& queued) const {
  const Arrival& arrival = queued.arrival;
  const Policy& policy = accounts_.policy();
  const QueuePolicy& queue = accounts_.queue_of(queued.account);
  Priority priority{.tier = queued.is_forced                 ? Tier::kForced
                            : queue.is_urgent                ? Tier::kUrgent
                            : queue.is_background            ? Tier::kBackground
                            : rescued_.contains(arrival.job) ? Tier::kRescued
                                                             : Tier::kOrdinary,
                    .queue = queue.priority,
                    .time_of_day = time_of_day_[accounts_[queued.account].queue],
                    .nice = queued.nice,
                    .waited = std::max(now_ - std::max(arrival.since, queued.capped_until), 0ms)};
  if (const Qos* qos = accounts_[queued.account].qos) priority.qos = qos->priority;
  if (policy.order != QueueOrder::kDefault) return priority;
  // Wide jobs need a backfill reservation, where narrow ones find gaps. Of jobs with no limit
  // nothing is known, so they keep their order.
  const double width =
      queued.limit == kNoLimit ? 1 : static_cast<double>(queued.least.resources.cpus);
  priority.age = in_seconds(priority.waited) * std::sqrt(width) /
                 in_seconds(std::clamp<Duration>(queued.limit, 1s, 30 * 24h));
  priority.is_overdue = priority.waited > policy.overdue_after;
  return priority;
}

SortKey Ranker::key_of(const Queue::QueuedJob& queued) const {
  const Priority priority = priority_of(queued);
  const Arrival& arrival = queued.arrival;
  SortKey key{priority.tier, queued.account, priority.level(), {},
              priority.age,  arrival,        queued.line,      queued.least.resources.cpus,
              queued.limit};
  if (priority.is_overdue) key.age_priority = std::numeric_limits<double>::infinity();
  if (is_for_backfill_) key.age_priority = -in_seconds(key.limit);
  // The oldest rescue goes first whatever the shares do, so that it keeps its reservation.
  if (priority.tier == Tier::kRescued) key.level = -arrival.since.since_epoch.count();
  if (accounts_.policy().has_fair_share)
    key.loads = accounting_.loads_of(accounts_[queued.account].member);
  return key;
}

void Ranker::rank_for_backfill(std::span<SortKey> given) {
  if (accounts_.policy().order != QueueOrder::kDefault) return;
  is_for_backfill_ = true;
  for (SortKey& key : given) key.age_priority = -in_seconds(key.limit);
}

std::vector<SortKey> Ranker::fronts_of(const Queue& queue) const {
  std::vector<std::pair<std::size_t, const Queue::Fronts*>> by_member;
  for (const Queue::Fronts& fronts : queue.fronts()) {
    if (!fronts.empty()) by_member.emplace_back(accounts_[fronts.front().account].member, &fronts);
  }
  std::ranges::sort(by_member);
  std::vector<SortKey> keys;
  keys.reserve(queue.lines());
  for (const auto& [member, fronts] : by_member) {
    for (const Queue::QueuedJob& queued : *fronts) keys.push_back(key_of(queued));
  }
  return keys;
}

QueueWalk::QueueWalk(const Ranker& ranker, std::vector<SortKey> fronts)
    : ranker_(ranker), keys_(std::move(fronts)) {
  const Accounts& accounts = ranker.accounts();
  const bool by_shares = accounts.policy().has_fair_share;
  groups_.resize(by_shares ? accounts.group_accounts().size() + 1 : 1);
  const auto member_of = [&](const SortKey& key) {
    return by_shares ? accounts[key.account].member : 0;
  };
  for (auto first = keys_.begin(); first != keys_.end();) {
    const auto end = std::ranges::upper_bound(first, keys_.end(), member_of(*first), {}, member_of);
    members_.push_back({.keys = {first, end}});
    std::ranges::make_heap(members_.back().keys, kIsLater);
    first = end;
  }
  for (Branch& member : members_)
    join(groups_[by_shares ? accounts[member.keys.front().account].group_account : 0], member);
  const std::size_t top = groups_.size() - 1;
  for (std::size_t i = top; i-- > 0;)
    join(groups_[accounts.group_accounts()[i].parent.value_or(top)], groups_[i]);
}

void QueueWalk::join(Branch& parent, Branch& child) {
  if (child.keys.empty() && child.children.empty()) return;
  child.top = child.keys.empty() ? child.children.front()->top : child.keys.data();
  parent.children.push_back(&child);
  std::ranges::push_heap(parent.children, is_later);
}

void QueueWalk::put_back() {
  for (std::size_t i = path_.size(); i-- > 1;) join(*path_[i - 1], *path_[i]);
  path_.clear();
}

std::optional<SortKey> QueueWalk::next() {
  put_back();
  if (groups_.back().children.empty()) return std::nullopt;
  path_.push_back(&groups_.back());
  while (path_.back()->keys.empty()) {
    std::vector<Branch*>& children = path_.back()->children;
    std::ranges::pop_heap(children, is_later);
    path_.push_back(children.back());
    children.pop_back();
  }
  std::span<SortKey>& keys = path_.back()->keys;
  std::ranges::pop_heap(keys, kIsLater);
  const SortKey key = keys.back();
  keys = keys.first(keys.size() - 1);
  return key;
}

void QueueWalk::go_on_behind(const SortKey& key, const Queue& queue) {
  const auto behind = queue.behind(*key.line, key.arrival);
  if (!behind) return;
  // The next job of the line takes the place that `key` has left.
  std::span<SortKey>& keys = path_.back()->keys;
  keys = {keys.data(), keys.size() + 1};
  keys.back() = ranker_.key_of(*behind);
  std::ranges::push_heap(keys, kIsLater);
}

std::vector<SortKey> QueueWalk::rest(std::uint64_t most_cpus) && {
  auto kept = keys_.begin();
  for (const Branch& member : members_) {
    for (const SortKey& key : member.keys) {
      if (key.cpus <= most_cpus) *kept++ = key;
    }
  }
  keys_.erase(kept, keys_.end());
  return std::move(keys_);
}

}  // namespace muster::schedule
