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

const Turn& top_of(const Turn& turn) { return turn; }

template <class Heap>
const Turn& top_of(const Heap* heap) {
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

std::string_view label(Tier tier) {
  constexpr std::array kLabels{"background", "ordinary", "rescued", "urgent", "forced"};
  return kLabels.at(std::min(static_cast<std::size_t>(tier), kLabels.size() - 1));
}

bool goes_after(const Turn& a, const Turn& b) {
  if (a.tier != b.tier) return a.tier < b.tier;
  if (a.level != b.level) return a.level < b.level;
  if (*a.team_load != *b.team_load) return *a.team_load > *b.team_load;
  if (*a.member_load != *b.member_load) return *a.member_load > *b.member_load;
  if (a.urge != b.urge) return a.urge < b.urge;
  return a.waiter > b.waiter;
}

Ranker::Ranker(const Accounts& accounts, const Standings& standings, Instant now)
    : accounts_(accounts), standings_(standings), now_(now) {
  for (const QueuePolicy& queue : accounts.policy().queues)
    time_of_day_.push_back(priority_at(accounts.policy(), queue.name, now));
}

Priority Ranker::priority_of(const Queue::Ticket& ticket) const {
  const Waiter& waiter = ticket.waiter;
  const Policy& policy = accounts_.policy();
  const QueuePolicy& queue = accounts_.queue_of(ticket.account);
  Priority priority{.tier = ticket.is_forced                ? Tier::kForced
                            : queue.is_urgent               ? Tier::kUrgent
                            : queue.is_background           ? Tier::kBackground
                            : rescued_.contains(waiter.job) ? Tier::kRescued
                                                            : Tier::kOrdinary,
                    .queue = queue.priority,
                    .time_of_day = time_of_day_[accounts_[ticket.account].queue],
                    .nice = ticket.nice,
                    .waited = std::max(now_ - std::max(waiter.since, ticket.capped_until), 0ms)};
  if (policy.order != Order::kDefault) return priority;
  // Wide jobs need the promise of a slot, where narrow ones find gaps. Of jobs with no limit
  // nothing is known, so they keep their order.
  const double width = ticket.limit == kNoLimit ? 1 : static_cast<double>(ticket.least.cpus);
  priority.age = in_seconds(priority.waited) * std::sqrt(width) /
                 in_seconds(std::clamp<Duration>(ticket.limit, 1s, 30 * 24h));
  priority.is_overdue = priority.waited > policy.overdue_after;
  return priority;
}

Turn Ranker::turn_of(const Queue::Ticket& ticket) const {
  const Priority priority = priority_of(ticket);
  const Waiter& waiter = ticket.waiter;
  Turn turn{priority.tier, ticket.account, priority.level(), &kNoLoad,          &kNoLoad,
            priority.age,  waiter,         ticket.line,      ticket.least.cpus, ticket.limit};
  if (priority.is_overdue) turn.urge = std::numeric_limits<double>::infinity();
  if (is_for_backfill_) turn.urge = -in_seconds(turn.limit);
  // The oldest rescue goes first whatever the shares do, so that it keeps its reservation.
  if (priority.tier == Tier::kRescued) turn.level = -waiter.since.since_epoch.count();
  if (accounts_.policy().has_fair_share) {
    const Accounts::Account& account = accounts_[ticket.account];
    turn.team_load = &standings_.team_load(account.team);
    turn.member_load = &standings_.member_load(account.member);
  }
  return turn;
}

void Ranker::rank_for_backfill(std::span<Turn> given) {
  if (accounts_.policy().order != Order::kDefault) return;
  is_for_backfill_ = true;
  for (Turn& turn : given) turn.urge = -in_seconds(turn.limit);
}

std::vector<Turn> Ranker::fronts_of(const Queue& queue) const {
  std::vector<std::pair<std::size_t, const Queue::Fronts*>> by_member;
  for (const Queue::Fronts& fronts : queue.fronts()) {
    if (!fronts.empty()) by_member.emplace_back(accounts_[fronts.front().account].member, &fronts);
  }
  std::ranges::sort(by_member);
  std::vector<Turn> turns;
  turns.reserve(queue.lines());
  for (const auto& [member, fronts] : by_member) {
    for (const Queue::Ticket& ticket : *fronts) turns.push_back(turn_of(ticket));
  }
  return turns;
}

Walk::Walk(const Ranker& ranker, std::vector<Turn> fronts)
    : ranker_(ranker), turns_(std::move(fronts)) {
  const Accounts& accounts = ranker.accounts();
  const bool by_shares = accounts.policy().has_fair_share;
  teams_.resize(by_shares ? accounts.teams().size() : 1);
  const auto member_of = [&](const Turn& turn) {
    return by_shares ? accounts[turn.account].member : 0;
  };
  for (auto first = turns_.begin(); first != turns_.end();) {
    const auto end =
        std::ranges::upper_bound(first, turns_.end(), member_of(*first), {}, member_of);
    std::ranges::make_heap(members_.emplace_back(first, end), kByTop);
    first = end;
  }
  for (Member& member : members_)
    push(teams_[by_shares ? accounts[member.front().account].team : 0], &member);
  for (Team& team : teams_) {
    if (!team.empty()) push(heap_, &team);
  }
}

void Walk::put_back() {
  if (team_in_hand_ == nullptr) return;
  if (!member_in_hand_->empty()) push(*team_in_hand_, member_in_hand_);
  if (!team_in_hand_->empty()) push(heap_, team_in_hand_);
  team_in_hand_ = nullptr;
}

std::optional<Turn> Walk::next() {
  put_back();
  if (heap_.empty()) return std::nullopt;
  team_in_hand_ = pop(heap_);
  member_in_hand_ = pop(*team_in_hand_);
  Member& turns = *member_in_hand_;
  std::ranges::pop_heap(turns, kByTop);
  const Turn turn = turns.back();
  turns = turns.first(turns.size() - 1);
  return turn;
}

void Walk::go_on_behind(const Turn& turn, const Queue& queue) {
  const auto behind = queue.behind(*turn.line, turn.waiter);
  if (!behind) return;
  // Into the place that `turn` has left.
  Member& turns = *member_in_hand_ = {member_in_hand_->data(), member_in_hand_->size() + 1};
  turns.back() = ranker_.turn_of(*behind);
  std::ranges::push_heap(turns, kByTop);
}

std::vector<Turn> Walk::rest(std::uint64_t most_cpus) && {
  auto kept = turns_.begin();
  for (const Member& member : members_) {
    for (const Turn& turn : member) {
      if (turn.cpus <= most_cpus) *kept++ = turn;
    }
  }
  turns_.erase(kept, turns_.end());
  return std::move(turns_);
}

}  // namespace muster::schedule
