#include "schedule/scheduler.h"

#include <algorithm>
#include <deque>

#include "base/arithmetic.h"
#include "base/ids.h"
#include "schedule/free_capacity.h"
#include "schedule/rescue.h"
#include "schedule/suspension.h"
#include "schedule/tenants.h"
#include "schedule/timetable.h"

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
        accounting_(accounts_, scheduler.machine, now),
        planner_(accounts_, scheduler.calendar, scheduler.machine, now),
        capacity_(scheduler.machine),
        free_licences_(scheduler.machine.free_licences(scheduler.policy().licences)) {}

  Decisions run() {
    preempt_for_reservations();
    mark_capped_lines();
    if (capacity_.obtainable_cpus() != 0) {
      Ranker ranker(accounts_, accounting_, now_);
      choose_rescues(scheduler_, accounting_, planner_, ranker, now_);
      QueueWalk walk(ranker, ranker.fronts_of(scheduler_.queue));
      serve_by_priority(walk);
      const std::size_t in_order = decisions_.starts.size();
      if (accounts_.policy().order != QueueOrder::kFcfs && can_go_on())
        backfill(ranker, std::move(walk).rest(capacity_.obtainable_cpus()));
      decisions_.backfilled = decisions_.starts.size() - in_order;
      for (const JobId job : served_by_choice_) {
        if (scheduler_.machine.running().contains(job)) scheduler_.queue.remove(job);
      }
      if (!decisions_.starts.empty()) mark_capped_lines();
    }
    settle_suspensions(scheduler_, capacity_.to_suspend(), now_, decisions_);
    decisions_.backfill_reservations = planner_.backfill_reservations();
    for (const Slot& slot : decisions_.backfill_reservations) look_again(slot.at);
    look_again(next_period_change(accounts_.policy(), now_));
    look_again(scheduler_.calendar.next_change(now_));
    decisions_.work = planner_.work();
    decisions_.was_cut_short = decisions_.work >= kMostWorkInAPass;
    return std::move(decisions_);
  }

 private:
  using Found = std::pair<std::optional<Slot>, bool>;  ///< With whether its nodes are ready.

  bool can_go_on() const {
    return capacity_.obtainable_cpus() != 0 && planner_.work() < kMostWorkInAPass;
  }

  void look_again(Instant moment) {
    if (moment > now_) decisions_.again_at = std::min(decisions_.again_at, moment);
  }

  bool is_background(const Demand& demand) const {
    return accounts_.queue_of(demand.account).is_background;
  }

  /// Whether a limit or a budget holds the job back.
  bool is_capped(AccountId account, const Totals& more, Duration limit) {
    if (const auto overdraft = accounting_.overdraft(account, more, limit)) {
      look_again(overdraft->ends());
      return true;
    }
    return accounting_.excess(account, more).has_value();
  }

  bool is_capped(const Demand& demand, const Totals& more) {
    return !demand.is_forced && is_capped(demand.account, more, demand.limit);
  }

  void mark_capped_lines() {
    if (accounts_.caps().empty() && accounting_.budgets().empty()) return;
    for (Queue::Fronts& fronts : scheduler_.queue.fronts()) {
      for (Queue::QueuedJob& front : fronts) {
        const bool is_held = !front.is_forced && is_capped(front.account, front.least, front.limit);
        front.capped_until = is_held ? kNever : std::min(front.capped_until, now_);
      }
    }
  }

  void preempt(JobId job) {
    if (scheduler_.machine.running().at(job).is_leaving) return;
    scheduler_.machine.mark_leaving(job);
    decisions_.preemptions.push_back(job);
  }

  /// A background job heeds the calendar only so far ahead as it needs to leave in time.
  std::optional<NodeSet> open_to_background(AccountId account) {
    const Duration notice = accounts_.queue_of(account).checkpoint_time;
    look_again(scheduler_.calendar.next_change(now_ + notice) + -notice);
    return scheduler_.calendar.open_nodes(accounts_[account].user, now_, now_ + notice + 1ms);
  }

  void preempt_for_reservations() {
    if (scheduler_.calendar.is_blank() || scheduler_.machine.background_jobs() == 0) return;
    std::map<AccountId, std::optional<NodeSet>> open_to;
    for (const auto& [job, running_job] : scheduler_.machine.running()) {
      if (!running_job.is_background) continue;
      const auto [entry, is_new] = open_to.try_emplace(running_job.account);
      if (is_new) entry->second = open_to_background(running_job.account);
      const std::optional<NodeSet>& open = entry->second;
      const auto is_open = [&](const NodePlacement& share) {
        return bool{(*open)[number(share.node)]};
      };
      if (open && !std::ranges::all_of(running_job.placement, is_open)) preempt(job);
    }
  }

  void serve_by_priority(QueueWalk& walk) {
    std::size_t deferred = 0;
    std::size_t searches = 0;
    while (const auto key = can_go_on() ? walk.next() : std::nullopt) {
      const Demand& demand = key->demand();
      const StartResult result = try_to_start(*key, walk);
      if (result != StartResult::kServed && key->tier == Priority::Tier::kRescued)
        keep_limits_for(*key);
      if (result == StartResult::kLacksLicences) keep_licences_for(*key);
      if (result != StartResult::kWaits || is_background(demand) ||
          !planner_.could_ever_fit(demand.shape))
        continue;

      const bool waits_only_for_jobs = planner_.waits_only_for_jobs(*key);
      const bool may_defer = deferred < kMostDeferred && searches < kMostSearches;
      if (!waits_only_for_jobs && !may_defer) continue;
      ++searches;
      const auto slot = planner_.reserve(demand.excludes_other_users ? on_whole_nodes(*key) : *key);
      if (!slot) continue;
      keep_licences_for(*key);
      // A reservation for after tonight, or after the maintenance, protects nobody until then.
      const bool is_far = slot->at != kNever && crosses_the_calendar(slot->at);
      if (waits_only_for_jobs && (!is_far || !may_defer)) return;
      ++deferred;
    }
  }

  /// Counts a rescued job against its limits, so that smaller jobs under them do not take all that
  /// is freed. Those jobs must then wait too, so this is done only if the wait has an end in sight.
  void keep_limits_for(const SortKey& key) {
    const std::vector<std::size_t>& caps = accounts_[key.account].caps;
    if (caps.empty() || !planner_.waits_only_for_jobs(key)) return;
    const auto is_endless = [](const Machine::Summary& job) {
      return job.until == kNever && !job.is_background;
    };
    if (std::ranges::any_of(scheduler_.machine.summaries(), is_endless)) return;
    accounting_.add(key.account, totals_of(key.demand()));
    decisions_.limits_kept_for = key.arrival.job;
  }

  /// Otherwise jobs that need few licences would take each one as it is freed.
  void keep_licences_for(const SortKey& key) {
    const Demand& demand = key.demand();
    if (demand.licences.empty() || !planner_.waits_only_for_jobs(key) ||
        !resource::Amounts{.named = scheduler_.policy().licences}.covers(
            {.named = demand.licences}))
      return;
    free_licences_ -= {.named = demand.licences};
  }

  /// The same job with another shape, for as long as the pass lasts.
  SortKey reshaped(SortKey key, Shape shape) {
    Demand demand = key.demand();
    demand.shape = std::move(shape);
    key.line = &variants_.emplace_back(std::move(demand), Queue::Line{});
    return key;
  }

  /// Plans do not know whose jobs will be where.
  SortKey on_whole_nodes(const SortKey& key) {
    Shape whole = key.demand().shape;
    whole.exclusive = true;
    return reshaped(key, std::move(whole));
  }

  bool heeds_tenants(const Demand& demand) {
    if (!tenants_ &&
        (demand.excludes_other_users || scheduler_.machine.jobs_that_exclude_users() != 0))
      tenants_.emplace(scheduler_.machine, accounts_);
    return tenants_.has_value();
  }

  /// Gives a job with a range of nodes as many as are ready, and as its limits allow.
  void grow(const SortKey& key, Slot& slot) {
    const Shape& shape = key.demand().shape;
    if (!shape.extras || !shape.extras->grows || !shape.others.empty()) return;
    const auto least = static_cast<std::uint32_t>(slot.placement.size());
    const auto most = static_cast<std::uint32_t>(
        std::min<std::size_t>(shape.extras->most_nodes, capacity_.ready().size()));
    largest_that(least, most, [&](std::uint32_t nodes) {
      const Shape wider = shape.on_nodes(nodes);
      auto [found, is_ready] = wider.tasks >= nodes ? find_slot(reshaped(key, wider)) : Found{};
      const bool is_good =
          found && is_ready && !is_capped(key.demand(), totals_of(key.demand(), found->placement));
      if (is_good) slot = std::move(*found);
      return is_good;
    });
  }

  bool crosses_the_calendar(Instant until) const {
    return scheduler_.calendar.next_change(now_) <= until ||
           next_period_change(accounts_.policy(), now_) <= until;
  }

  void backfill(Ranker& ranker, std::vector<SortKey> fronts) {
    ranker.rank_for_backfill(fronts);
    QueueWalk walk(ranker, std::move(fronts));
    while (const auto key = can_go_on() ? walk.next() : std::nullopt) try_to_start(*key, walk);
  }

  enum class StartResult : std::uint8_t { kServed, kCapped, kLacksLicences, kWaits };

  /// Free capacity only shrinks in a pass, so where one job must wait, so must the rest of its
  /// line, and so must any longer job of its shape.
  StartResult try_to_start(const SortKey& key, QueueWalk& walk) {
    const Demand& demand = key.demand();
    if (served_by_choice_.contains(key.arrival.job)) {
      walk.go_on_behind(key, scheduler_.queue);
      return StartResult::kServed;
    }
    if (is_capped(demand, totals_of(demand))) return StartResult::kCapped;
    if (!demand.licences.empty() && !free_licences_.covers({.named = demand.licences}))
      return StartResult::kLacksLicences;
    if (demand.shape.cpus() > capacity_.obtainable_cpus() || !planner_.fits_time_of_day(demand))
      return StartResult::kWaits;
    const bool is_plain = !heeds_tenants(demand) && !is_background(demand) &&
                          demand.booking.empty() &&
                          key.arrival.since + demand.switch_wait <= now_ &&
                          !scheduler_.calendar.has_booking(accounts_[demand.account].user);
    const auto misfit = is_plain ? misfits_.find(demand.shape) : misfits_.end();
    if (misfit != misfits_.end() && demand.limit >= misfit->second) return StartResult::kWaits;

    auto [slot, is_ready] = find_slot(key);
    if (!slot) {
      if (is_plain) misfits_[demand.shape] = demand.limit;
      look_again(key.arrival.since + demand.switch_wait);
      return StartResult::kWaits;
    }
    // Only now is it known how many CPUs whole nodes come to.
    if (is_capped(demand, totals_of(demand, slot->placement))) return StartResult::kCapped;
    if (is_ready) grow(key, *slot);
    serve(key, std::move(*slot), is_ready, walk);
    return StartResult::kServed;
  }

  Found find_slot(const SortKey& key) {
    const Demand& demand = key.demand();
    const auto fit = [&](const Window& window, std::span<const Capacity> capacities) {
      return tenants_ ? planner_.fit_now(key, window, tenants_->open_to(demand, capacities))
                      : planner_.fit_now(key, window, capacities);
    };
    if (is_background(demand))
      return {fit({end_of(now_, demand.limit), open_to_background(demand.account)},
                  capacity_.ready_for_background()),
              true};
    for (const Window& window : planner_.windows_now(demand)) {
      if (auto slot = fit(window, capacity_.ready())) return {slot, true};
      if (capacity_.is_all_ready()) continue;
      if (const auto gently = capacity_.obtainable_by_suspension(); !gently.empty()) {
        if (auto slot = fit(window, gently)) return {slot, false};
      }
      if (auto slot = fit(window, capacity_.obtainable())) return {slot, false};
    }
    return {};
  }

  void serve(const SortKey& key, Slot slot, bool is_ready, QueueWalk& walk) {
    const AccountId account = key.demand().account;
    const bool is_preemptible = is_background(key.demand());
    if (is_preemptible) {
      capacity_.take_for_background(slot.placement);
    } else {
      for (const JobId job : capacity_.take(slot.placement)) preempt(job);
      planner_.take(slot, /*is_earmark=*/!is_ready);
    }
    const Totals held = totals_of(key.demand(), slot.placement);
    accounting_.add(account, held, slot.until == kNever ? kNoLimit : slot.until - now_);
    const Demand& demand = key.demand();
    free_licences_ -= {.named = demand.licences};
    if (tenants_) tenants_->add(slot.placement, account, demand.excludes_other_users);
    // The walk may still hold the job's place in another line, so it leaves the queue after the
    // pass.
    const bool has_choices = scheduler_.queue.has_choices(slot.job);
    if (has_choices) served_by_choice_.insert(slot.job);
    walk.go_on_behind(key, scheduler_.queue);
    if (!is_ready) return decisions_.earmarks.push_back(std::move(slot));

    if (key.tier == Priority::Tier::kRescued) accounts_.note_rescue(account, now_);
    mark_borrowed_cpus(scheduler_.machine, slot.placement);
    scheduler_.machine.occupy(
        slot.job,
        {slot.until, slot.placement, account, now_, is_preemptible,
         /*is_leaving=*/false, demand.excludes_other_users, demand.licences,
         accounts_.rate_of(account, held.resources), accounts_.queue_of(account).suspends});
    if (!has_choices) scheduler_.queue.remove(slot.job);
    decisions_.starts.push_back(std::move(slot));
  }

  Scheduler& scheduler_;
  Accounts& accounts_;
  Instant now_;
  Accounting accounting_;
  Planner planner_;
  FreeCapacity capacity_;
  resource::Amounts free_licences_;
  std::optional<Tenants> tenants_;  ///< Made once a job cares.
  std::set<JobId> served_by_choice_;
  std::deque<Queue::Entry> variants_;
  std::map<Shape, Duration> misfits_;  ///< The shortest limit with which each has not fitted.
  Decisions decisions_;
};

}  // namespace

Decisions run_pass(Scheduler& scheduler, Instant now) { return Pass(scheduler, now).run(); }

}  // namespace muster::schedule
