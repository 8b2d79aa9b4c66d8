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

template <class Inner>
const Turn& top_of(const std::vector<Inner>* heap) {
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

Priority Ranker::priority_of(const Queue::Entry& line, const Waiter& waiter) const {
  const Demand& demand = line.first;
  const Policy& policy = accounts_.policy();
  const QueuePolicy& queue = accounts_.queue_of(demand.account);
  Priority priority{
      .tier = demand.is_forced                ? Tier::kForced
              : queue.is_urgent               ? Tier::kUrgent
              : queue.is_background           ? Tier::kBackground
              : rescued_.contains(waiter.job) ? Tier::kRescued
                                              : Tier::kOrdinary,
      .queue = queue.priority,
      .time_of_day = time_of_day_[accounts_[demand.account].queue],
      .nice = demand.nice,
      .waited = std::max(now_ - std::max(waiter.since, line.second.capped_until), 0ms)};
  if (policy.order != Order::kDefault) return priority;
  // Wide jobs need the promise of a slot, where narrow ones find gaps. Of jobs with no limit
  // nothing is known, so they keep their order.
  const double width = demand.limit == kNoLimit ? 1 : static_cast<double>(demand.shape.cpus());
  priority.age = in_seconds(priority.waited) * std::sqrt(width) /
                 in_seconds(std::clamp<Duration>(demand.limit, 1s, 30 * 24h));
  priority.is_overdue = priority.waited > policy.overdue_after;
  return priority;
}

Turn Ranker::turn_of(const Queue::Entry& line, const Waiter& waiter) const {
  const Priority priority = priority_of(line, waiter);
  Turn turn{priority.tier, priority.level(), &kNoLoad, &kNoLoad, priority.age, waiter, &line};
  if (priority.is_overdue) turn.urge = std::numeric_limits<double>::infinity();
  if (is_for_backfill_ && accounts_.policy().order == Order::kDefault)
    turn.urge = -static_cast<double>(line.first.limit.count());
  // The oldest rescue goes first whatever the shares do, so that it keeps its reservation.
  if (priority.tier == Tier::kRescued) turn.level = -waiter.since.since_epoch.count();
  if (accounts_.policy().has_fair_share) {
    const Accounts::Account& account = accounts_[line.first.account];
    turn.team_load = &standings_.team_load(account.team);
    turn.member_load = &standings_.member_load(account.member);
  }
  return turn;
}

std::vector<Turn> Ranker::fronts_of(const Queue& queue) const {
  std::vector<Turn> fronts;
  fronts.reserve(queue.lines().size());
  for (const Queue::Entry& line : queue.lines())
    fronts.push_back(turn_of(line, *line.second.waiters.begin()));
  return fronts;
}

Walk::Walk(const Ranker& ranker, std::vector<Turn> fronts) : ranker_(ranker) {
  const Accounts& accounts = ranker.accounts();
  const bool by_shares = accounts.policy().has_fair_share;
  teams_.resize(by_shares ? accounts.teams().size() : 1);
  if (by_shares) {
    members_.resize(accounts.members().size());
    for (const Turn& turn : fronts)
      members_[accounts[turn.demand().account].member].push_back(turn);
  } else {
    members_.push_back(std::move(fronts));
  }
  for (std::size_t i = 0; i < members_.size(); ++i) {
    if (members_[i].empty()) continue;
    std::ranges::make_heap(members_[i], kByTop);
    push(teams_[by_shares ? accounts.members()[i].team : 0], &members_[i]);
  }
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
  return pop(*member_in_hand_);
}

void Walk::go_on_behind(const Turn& turn) {
  const std::set<Waiter>& waiters = turn.line->second.waiters;
  const auto behind = waiters.upper_bound(turn.waiter);
  if (behind != waiters.end()) push(*member_in_hand_, ranker_.turn_of(*turn.line, *behind));
}

std::vector<Turn> Walk::rest() const {
  std::vector<Turn> turns;
  for (const Member& member : members_) turns.insert(turns.end(), member.begin(), member.end());
  return turns;
}

}  // namespace muster::schedule
