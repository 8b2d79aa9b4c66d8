#include "schedule/walk.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "schedule/timetable.h"

namespace muster::schedule {
namespace {

using Tier = Priority::Tier;

constexpr double kNoLoad = 0;

const SortKey& top_of(const SortKey& key) { return key; }

template <class Heap>
const SortKey& top_of(const Heap* heap) {
  return top_of(heap->front());
}

constexpr auto kByTop = [](const auto& a, const auto& b) {
  return goes_after(top_of(a), top_of(b));
};

template <class Item>
void push(std::vector<Item>& heap, Item item) {
  heap.push_back(item);
  std::ranges::push_heap(heap, kByTop);
}

template <class Item>
Item pop(std::vector<Item>& heap) {
  std::ranges::pop_heap(heap, kByTop);
  Item item = heap.back();
  heap.pop_back();
  return item;
}

}  // namespace

bool goes_after(const SortKey& a, const SortKey& b) {
  if (a.tier != b.tier) return a.tier < b.tier;
  if (a.level != b.level) return a.level < b.level;
  if (*a.group_load != *b.group_load) return *a.group_load > *b.group_load;
  if (*a.member_load != *b.member_load) return *a.member_load > *b.member_load;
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
  SortKey key{priority.tier, queued.account, priority.level(),
              &kNoLoad,      &kNoLoad,       priority.age,
              arrival,       queued.line,    queued.least.resources.cpus,
              queued.limit};
  if (priority.is_overdue) key.age_priority = std::numeric_limits<double>::infinity();
  if (is_for_backfill_) key.age_priority = -in_seconds(key.limit);
  // The oldest rescue goes first whatever the shares do, so that it keeps its reservation.
  if (priority.tier == Tier::kRescued) key.level = -arrival.since.since_epoch.count();
  if (accounts_.policy().has_fair_share) {
    const Accounts::Account& account = accounts_[queued.account];
    key.group_load = &accounting_.group_load(account.group_account);
    key.member_load = &accounting_.member_load(account.member);
  }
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
  group_accounts_.resize(by_shares ? accounts.group_accounts().size() : 1);
  const auto member_of = [&](const SortKey& key) {
    return by_shares ? accounts[key.account].member : 0;
  };
  for (auto first = keys_.begin(); first != keys_.end();) {
    const auto end = std::ranges::upper_bound(first, keys_.end(), member_of(*first), {}, member_of);
    std::ranges::make_heap(members_.emplace_back(first, end), kByTop);
    first = end;
  }
  for (MemberHeap& member : members_)
    push(group_accounts_[by_shares ? accounts[member.front().account].group_account : 0], &member);
  for (GroupHeap& group_account : group_accounts_) {
    if (!group_account.empty()) push(heap_, &group_account);
  }
}

void QueueWalk::put_back() {
  if (current_group_ == nullptr) return;
  if (!current_member_->empty()) push(*current_group_, current_member_);
  if (!current_group_->empty()) push(heap_, current_group_);
  current_group_ = nullptr;
}

std::optional<SortKey> QueueWalk::next() {
  put_back();
  if (heap_.empty()) return std::nullopt;
  current_group_ = pop(heap_);
  current_member_ = pop(*current_group_);
  MemberHeap& keys = *current_member_;
  std::ranges::pop_heap(keys, kByTop);
  const SortKey key = keys.back();
  keys = keys.first(keys.size() - 1);
  return key;
}

void QueueWalk::go_on_behind(const SortKey& key, const Queue& queue) {
  const auto behind = queue.behind(*key.line, key.arrival);
  if (!behind) return;
  // The next job of the line takes the place that `key` has left.
  MemberHeap& keys = *current_member_ = {current_member_->data(), current_member_->size() + 1};
  keys.back() = ranker_.key_of(*behind);
  std::ranges::push_heap(keys, kByTop);
}

std::vector<SortKey> QueueWalk::rest(std::uint64_t most_cpus) && {
  auto kept = keys_.begin();
  for (const MemberHeap& member : members_) {
    for (const SortKey& key : member) {
      if (key.cpus <= most_cpus) *kept++ = key;
    }
  }
  keys_.erase(kept, keys_.end());
  return std::move(keys_);
}

}  // namespace muster::schedule
