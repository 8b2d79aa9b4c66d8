#include "schedule/scheduler.h"

#include <algorithm>

#include "base/ids.h"
#include "schedule/rescue.h"
#include "schedule/timetable.h"
#include "schedule/vacancies.h"

namespace muster::schedule {
namespace {

constexpr std::size_t kMostWorkInAPass = 5'000'000;  // Tens of milliseconds.
constexpr std::size_t kMostDeferred = 3;
constexpr std::size_t kMostSearches = 16;

class Pass {
 public:
  Pass(Scheduler& scheduler, Instant now)
      : scheduler_(scheduler),
        accounts_(scheduler.accounts),
        now_(now),
        standings_(accounts_, scheduler.machine, now),
        planner_(accounts_, scheduler.calendar, scheduler.machine, now),
        vacancies_(scheduler.machine) {}

  Decisions run() {
    evict_trespassers();
    mark_capped_lines();
    if (vacancies_.obtainable_cpus() != 0) {
      Ranker ranker(accounts_, standings_, now_);
      choose_rescues(scheduler_, standings_, planner_, ranker, now_);
      Walk walk(ranker, ranker.fronts_of(scheduler_.queue));
      serve_in_turn(walk);
      if (accounts_.policy().order != Order::kFcfs && can_go_on())
        backfill(ranker, std::move(walk).rest(vacancies_.obtainable_cpus()));
      if (!decisions_.starts.empty()) mark_capped_lines();
    }
    decisions_.promises = planner_.promises();
    for (const Slot& slot : decisions_.promises) look_again(slot.at);
    look_again(next_period_change(accounts_.policy(), now_));
    look_again(scheduler_.calendar.next_change(now_));
    decisions_.work = planner_.work();
    decisions_.was_cut_short = decisions_.work >= kMostWorkInAPass;
    return std::move(decisions_);
  }

 private:
  bool can_go_on() const {
    return vacancies_.obtainable_cpus() != 0 && planner_.work() < kMostWorkInAPass;
  }

  void look_again(Instant moment) {
    if (moment > now_) decisions_.again_at = std::min(decisions_.again_at, moment);
  }

  bool is_background(const Demand& demand) const {
    return accounts_.queue_of(demand.account).is_background;
  }

  bool is_capped(const Demand& demand, const Tally& more) const {
    return !demand.is_forced && standings_.excess(demand.account, more);
  }

  void mark_capped_lines() {
    if (accounts_.caps().empty()) return;
    for (Queue::Fronts& fronts : scheduler_.queue.fronts()) {
      for (Queue::Ticket& front : fronts) {
        const bool is_held = !front.is_forced && standings_.excess(front.account, front.least);
        front.capped_until = is_held ? kNever : std::min(front.capped_until, now_);
      }
    }
  }

  void evict(JobId job) {
    if (scheduler_.machine.running().at(job).is_leaving) return;
    scheduler_.machine.mark_leaving(job);
    decisions_.evictions.push_back(job);
  }

  /// A background job heeds the calendar only so far ahead as it needs to leave in time.
  std::optional<NodeSet> open_to_background(AccountId account) {
    const Duration notice = accounts_.queue_of(account).checkpoint_time;
    look_again(scheduler_.calendar.next_change(now_ + notice) + -notice);
    return scheduler_.calendar.open_nodes(accounts_[account].user, now_, now_ + notice + 1ms);
  }

  void evict_trespassers() {
    if (scheduler_.calendar.is_blank() || scheduler_.machine.background_jobs() == 0) return;
    std::map<AccountId, std::optional<NodeSet>> open_to;
    for (const auto& [job, holding] : scheduler_.machine.running()) {
      if (!holding.is_background) continue;
      const auto [entry, is_new] = open_to.try_emplace(holding.account);
      if (is_new) entry->second = open_to_background(holding.account);
      const std::optional<NodeSet>& open = entry->second;
      const auto is_open = [&](const Share& share) { return bool{(*open)[number(share.node)]}; };
      if (open && !std::ranges::all_of(holding.placement, is_open)) evict(job);
    }
  }

  void serve_in_turn(Walk& walk) {
    std::size_t deferred = 0;
    std::size_t searches = 0;
    while (const auto turn = can_go_on() ? walk.next() : std::nullopt) {
      const Demand& demand = turn->demand();
      const Fate fate = try_to_start(*turn, walk);
      if (fate != Fate::kServed && turn->tier == Priority::Tier::kRescued) keep_limits_for(*turn);
      if (fate != Fate::kWaits || is_background(demand) || !planner_.could_ever_fit(demand.shape))
        continue;

      const bool waits_only_for_jobs = planner_.waits_only_for_jobs(*turn);
      const bool may_defer = deferred < kMostDeferred && searches < kMostSearches;
      if (!waits_only_for_jobs && !may_defer) continue;
      ++searches;
      const auto slot = planner_.promise(*turn);
      if (!slot) continue;
      // A promise for after tonight, or after the maintenance, protects nobody until then.
      const bool is_far = slot->at != kNever && crosses_the_calendar(slot->at);
      if (waits_only_for_jobs && (!is_far || !may_defer)) return;
      ++deferred;
    }
  }

  /// Or smaller jobs under the same limits would take up all that is freed. Only if the job's wait
  /// has an end in sight, as they must wait with it.
  void keep_limits_for(const Turn& turn) {
    const std::vector<std::size_t>& caps = accounts_[turn.account].caps;
    if (caps.empty() || !planner_.waits_only_for_jobs(turn)) return;
    const auto is_endless = [](const Machine::Summary& job) {
      return job.until == kNever && !job.is_background;
    };
    if (std::ranges::any_of(scheduler_.machine.summaries(), is_endless)) return;
    standings_.add(turn.account, tally_of(turn.demand().shape));
    decisions_.limits_kept_for = turn.waiter.job;
  }

  bool crosses_the_calendar(Instant until) const {
    return scheduler_.calendar.next_change(now_) <= until ||
           next_period_change(accounts_.policy(), now_) <= until;
  }

  void backfill(Ranker& ranker, std::vector<Turn> fronts) {
    ranker.rank_for_backfill(fronts);
    Walk walk(ranker, std::move(fronts));
    while (const auto turn = can_go_on() ? walk.next() : std::nullopt) try_to_start(*turn, walk);
  }

  enum class Fate : std::uint8_t { kServed, kCapped, kWaits };

  /// Room only shrinks in a pass, so where one job must wait, so must the rest of its line, and so
  /// must any longer job of its shape.
  Fate try_to_start(const Turn& turn, Walk& walk) {
    const Demand& demand = turn.demand();
    if (is_capped(demand, tally_of(demand.shape))) return Fate::kCapped;
    if (demand.shape.cpus() > vacancies_.obtainable_cpus() || !planner_.is_in_season(demand))
      return Fate::kWaits;
    const bool is_plain = !is_background(demand) && demand.booking.empty() &&
                          turn.waiter.since + demand.switch_wait <= now_ &&
                          !scheduler_.calendar.has_booking(accounts_[demand.account].user);
    const auto misfit = is_plain ? misfits_.find(demand.shape) : misfits_.end();
    if (misfit != misfits_.end() && demand.limit >= misfit->second) return Fate::kWaits;

    auto [slot, is_ready] = find_slot(turn);
    if (!slot) {
      if (is_plain) misfits_[demand.shape] = demand.limit;
      look_again(turn.waiter.since + demand.switch_wait);
      return Fate::kWaits;
    }
    // Only now is it known how many CPUs whole nodes come to.
    if (is_capped(demand, tally_of(slot->placement))) return Fate::kCapped;
    serve(turn, std::move(*slot), is_ready, walk);
    return Fate::kServed;
  }

  std::pair<std::optional<Slot>, bool> find_slot(const Turn& turn) {
    const Demand& demand = turn.demand();
    if (is_background(demand)) {
      const Window window{end_of(now_, demand.limit), open_to_background(demand.account)};
      return {planner_.fit_now(turn, window, vacancies_.ready()), true};
    }
    for (const Window& window : planner_.windows_now(demand)) {
      if (auto slot = planner_.fit_now(turn, window, vacancies_.ready())) return {slot, true};
      if (vacancies_.is_all_ready()) continue;
      if (auto slot = planner_.fit_now(turn, window, vacancies_.obtainable())) return {slot, false};
    }
    return {};
  }

  void serve(const Turn& turn, Slot slot, bool is_ready, Walk& walk) {
    const AccountId account = turn.demand().account;
    const bool gives_way = is_background(turn.demand());
    if (gives_way) {
      vacancies_.take_for_background(slot.placement);
    } else {
      for (const JobId job : vacancies_.take(slot.placement)) evict(job);
      planner_.take(slot, /*is_earmark=*/!is_ready);
    }
    standings_.add(account, tally_of(slot.placement));
    walk.go_on_behind(turn, scheduler_.queue);
    if (!is_ready) return decisions_.earmarks.push_back(std::move(slot));

    if (turn.tier == Priority::Tier::kRescued) accounts_.note_rescue(account, now_);
    scheduler_.queue.remove(slot.job);
    scheduler_.machine.occupy(slot.job, {slot.until, slot.placement, account, now_, gives_way});
    decisions_.starts.push_back(std::move(slot));
  }

  Scheduler& scheduler_;
  Accounts& accounts_;
  Instant now_;
  Standings standings_;
  Planner planner_;
  Vacancies vacancies_;
  std::map<Shape, Duration> misfits_;  ///< The shortest limit with which each has not fitted.
  Decisions decisions_;
};

}  // namespace

Decisions run_pass(Scheduler& scheduler, Instant now) { return Pass(scheduler, now).run(); }

}  // namespace muster::schedule
