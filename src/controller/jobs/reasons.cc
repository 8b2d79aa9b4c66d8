#include "controller/jobs/reasons.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/host_list.h"
#include "controller/state/limits.h"
#include "controller/state/queue_marks.h"
#include "model/job_event.h"
#include "schedule/misfit.h"
#include "schedule/rescue.h"
#include "schedule/tenants.h"
#include "schedule/timetable.h"

namespace muster::controller {
namespace {

using model::Job;
using model::JobState;
using protocol::Obstacle;
using schedule::SortKey;

const char* verb_for(model::Dependency::Kind kind) {
  using enum model::Dependency::Kind;
  return kind == kStarted                               ? "start"
         : kind == kSucceeded || kind == kCorresponding ? "succeed"
         : kind == kFailed                              ? "fail"
                                                        : "end";
}

std::string roughly(Duration length) {
  return format_duration(std::chrono::ceil<std::chrono::seconds>(length));
}

/// Formats a time with the zone's name, since the reader's own clock may be set to another zone.
std::string site_time(const schedule::Policy& policy, Instant instant) {
  const std::string& zone = policy.zone.name();
  return policy.zone.format(instant) + (zone.empty() ? "" : " " + zone);
}

std::string describe_share(std::string_view whose, const schedule::ShareUsage& share_usage) {
  return fmt::format(
      "{}: factor {:.3f}, for {:.1f}% of the recent usage against a share of {:.1f}%", whose,
      share_usage.factor, 100 * share_usage.usage_fraction, 100 * share_usage.share_fraction);
}

std::string describe_overdraft(const schedule::Policy& policy,
                               const schedule::Overdraft& overdraft) {
  const schedule::BudgetUsage& budget = *overdraft.budget;
  if (std::isinf(overdraft.cost))
    return fmt::format("with no time limit, it could overdraw the budget of {}", budget.group);
  if (overdraft.cost > budget.hours)
    return fmt::format("it could cost {:.2f} hours, and the whole budget of {} is {:.2f}",
                       overdraft.cost, budget.group, budget.hours);
  return fmt::format("it could cost {:.2f} hours, and the budget of {} has {:.2f} left{}",
                     overdraft.cost, budget.group, budget.left(),
                     budget.renews == kNever ? "" : " until " + site_time(policy, budget.renews));
}

}  // namespace

Reasons::Ranking::Ranking(const schedule::Scheduler& scheduler, Instant now)
    : accounting(scheduler.accounts, scheduler.machine, now),
      planner(scheduler.accounts, scheduler.calendar, scheduler.machine, now),
      ranker(scheduler.accounts, accounting, now) {
  choose_rescues(scheduler, accounting, planner, ranker, now);
  if (!scheduler.policy().has_fair_share) return;
  group_accounts = accounting.of_groups();
  members = accounting.of_members();
}

Reasons::Ranking& Reasons::ranking() {
  if (ranking_) return *ranking_;
  for (const schedule::Slot& slot : last_pass_.earmarks) earmarks_[slot.job] = &slot;
  return ranking_.emplace(scheduler_, now_);
}

SortKey Reasons::key_of(JobId job) {
  return ranking().ranker.key_of(scheduler_.queue.queued_job(job));
}

schedule::Priority Reasons::priority_of(JobId job) {
  const schedule::Queue::QueuedJob queued = scheduler_.queue.queued_job(job);
  schedule::Priority priority = ranking().ranker.priority_of(queued);
  if (!scheduler_.policy().has_fair_share) return priority;
  const auto& account = scheduler_.accounts[queued.account];
  priority.group_factor = ranking().group_accounts[account.group_account].factor;
  priority.user_factor = ranking().members[account.member].factor;
  return priority;
}

protocol::JobView Reasons::view(const Job& job, Job summary) {
  protocol::JobView view{.job = std::move(summary), .group = group_of(job)};
  if (job.state != JobState::kPending) {
    nodes_.state().samples.add_to(view.job);
    view.reason = is_over(job.state) ? best_verdict(view.job).summary : of_running(job);
    return view;
  }
  Reason reason = of_pending(job);
  view.reason = std::move(reason.text);
  view.obstacle = reason.obstacle;
  if (scheduler_.queue.line_of(job.id) != nullptr) view.priority = priority_of(job.id);
  return view;
}

std::string Reasons::group_of(const Job& job) const {
  if (job.state == JobState::kPending) return nodes_.group_of(job);
  return job.attempts.empty() ? "" : job.attempts.back().group;
}

bool Reasons::wait_alike(const protocol::JobView& entry, const Job& job) const {
  if (job.state != JobState::kPending) return true;
  const bool is_queued = scheduler_.queue.line_of(job.id) != nullptr;
  if (!is_queued || !entry.priority) return is_queued == entry.priority.has_value();
  return entry.priority->tier != schedule::Priority::Tier::kRescued &&
         !earmarks_.contains(entry.job.id) && !earmarks_.contains(job.id);
}

Reasons::Reason Reasons::of_pending(const Job& job) {
  if (const auto* line = scheduler_.queue.line_of(job.id)) {
    ranking();
    if (earmarks_.contains(job.id)) return of_earmark(*earmarks_[job.id]);
    const auto [entry, is_new] = of_lines_.try_emplace(line);
    if (is_new) entry->second = of_queued(job);
    return entry->second;
  }
  switch (job.hold) {
    case model::Hold::kFailedStart:
      return {Obstacle::kFailedStart, "held, as " + job.verdict.summary};
    case model::Hold::kAdmin:
      return {Obstacle::kHeldByAdmin, "held by an administrator"};
    case model::Hold::kOwner:
      return {Obstacle::kHeldByOwner, "held by its owner"};
    case model::Hold::kNone:
      break;
  }
  if (nodes_.state().awaits_unheard_nodes(job)) {
    return {Obstacle::kNodesClosed,
            fmt::format("waiting to hear from {}, where it may have run since the queue's backup",
                        fold_hosts(nodes_.state().cluster().unheard))};
  }
  if (!job.unmet.empty()) {
    return {
        Obstacle::kDependency,
        fmt::format(
            "waiting for job {} to {}{}", number(job.unmet[0].job.id), verb_for(job.unmet[0].kind),
            job.unmet.size() > 1
                ? fmt::format(", {} for {} more", job.spec().needs_one_dependency ? "or" : "and",
                              job.unmet.size() - 1)
                : "")};
  }
  if (job.not_before > now_)
    return {Obstacle::kStartTime,
            "waiting for its start time, in " + roughly(*job.not_before - now_)};
  if (const std::string* queue = stopped_queue(job, job.spec().queue, nodes_.state().cluster()))
    return {Obstacle::kQueueStopped,
            fmt::format("an administrator has stopped the queue {}", *queue)};
  if (!job.spec().array_limit) return {Obstacle::kNone, "about to join the queue"};
  return {Obstacle::kArrayLimit,
          fmt::format("its array runs at most {} at a time", *job.spec().array_limit)};
}

Reasons::Reason Reasons::of_earmark(const schedule::Slot& slot) const {
  Strings asleep;
  for (const schedule::NodePlacement& share : slot.placement) {
    if (!nodes_.is_open(share.node)) asleep.push_back(nodes_.at(share.node).config.name);
  }
  if (asleep.empty()) return {Obstacle::kResources, "background jobs are being preempted for it"};
  return {Obstacle::kNodesBooting, fmt::format("waiting for {} to boot", fold_hosts(asleep))};
}

Reasons::Reason Reasons::of_queued(const Job& job) {
  const SortKey key = key_of(job.id);
  const schedule::Demand& demand = key.demand();
  if (!ranking().planner.could_ever_fit(demand.shape)) {
    if (const auto possible = nodes_.check_possible(job); !possible)
      return {Obstacle::kImpossible, possible.error().cause};
    Strings closed;
    std::string held_for;
    Strings held_alike;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      const auto node = id_at<NodeId>(i);
      if (demand.shape.may_use(node) &&
          scheduler_.machine.state(node) == schedule::Machine::State::kClosed) {
        closed.push_back(nodes_.at(node).config.name);
        if (nodes_.record(node).drained_for || nodes_.at(node).held_for.empty()) continue;
        if (held_for.empty()) held_for = nodes_.at(node).held_for;
        if (held_for == nodes_.at(node).held_for) held_alike.push_back(closed.back());
      }
    }
    if (!held_for.empty() && held_alike != closed)
      held_for = fold_hosts(held_alike) + ": " + held_for;
    return {Obstacle::kNodesClosed,
            "waiting for nodes that are down or drained: " + fold_hosts(closed) +
                (held_for.empty() ? "" : " (" + held_for + ")")};
  }
  if (auto reason = of_limits_and_budgets(demand)) return std::move(*reason);
  const bool is_background = scheduler_.accounts.queue_of(demand.account).is_background;
  if (!ranking().planner.fits_time_of_day(demand) ||
      (!is_background && !ranking().planner.waits_only_for_jobs(key))) {
    return of_calendar(key);
  }
  return of_capacity(key);
}

std::optional<Reasons::Reason> Reasons::of_limits_and_budgets(const schedule::Demand& demand) {
  const schedule::Policy& policy = scheduler_.policy();
  if (demand.is_forced || (policy.limits.empty() && policy.budgets.empty())) return std::nullopt;
  const auto reason_for = [&](const schedule::Totals& more) -> std::optional<Reason> {
    if (const auto overdraft = ranking().accounting.overdraft(demand.account, more, demand.limit))
      return Reason{Obstacle::kBudget, describe_overdraft(policy, *overdraft)};
    const auto excess = ranking().accounting.excess(demand.account, more);
    return excess ? std::optional(of_limit(*excess)) : std::nullopt;
  };
  const schedule::Shape& shape = demand.shape;
  if (auto reason = reason_for(totals_of(demand))) return reason;
  // What whole nodes come to, and how many nodes the tasks need, depends on which are free.
  const bool counts_nodes =
      std::ranges::any_of(policy.limits, [](const auto& one) { return one.nodes.has_value(); });
  if (!counts_nodes && !shape.exclusive && !shape.all_memory && !shape.extras) return std::nullopt;
  const auto placement = place(shape, scheduler_.machine.capacities());
  return placement ? reason_for(totals_of(demand, *placement)) : std::nullopt;
}

Reasons::Reason Reasons::of_limit(const schedule::ExceededLimit& exceeded) {
  using Per = schedule::Limit::Per;
  const resource::Excess& excess = exceeded.excess;
  const schedule::Limit& limit = *exceeded.cap->limit;
  if (limit.per == Per::kJob)
    return {Obstacle::kQueueLimit, fmt::format("a job may have {}{}, and it would take more",
                                               describe_most(excess), describe_scope(limit))};
  return {limit.per == Per::kUser    ? Obstacle::kUserLimit
          : limit.per == Per::kGroup ? Obstacle::kGroupLimit
                                     : Obstacle::kQueueLimit,
          fmt::format("{} may have {} at a time{}, and has {}",
                      limit.per == Per::kUser ? "its owner"
                                              : describe_subject(limit, exceeded.cap->subject),
                      describe_most(excess), describe_scope(limit), describe_held(excess))};
}

Reasons::Reason Reasons::of_calendar(const SortKey& key) {
  const schedule::Demand& demand = key.demand();
  const schedule::Policy& policy = scheduler_.policy();
  if (!ranking().planner.fits_time_of_day(demand)) {
    const std::string& queue = scheduler_.accounts.queue_of(demand.account).name;
    const schedule::Period& period = *allowance_at(policy, queue, now_).because_of;
    const auto start = next_start(policy, queue, demand.limit, now_);
    return {Obstacle::kTimeOfDay,
            fmt::format("the period '{}' allows jobs of {}, so it {}", period.name,
                        format_duration(*period.max_time),
                        start ? "waits until " + site_time(policy, *start) : "can never start")};
  }

  const UserId user = scheduler_.accounts[demand.account].user;
  const bool needs_booking = policy.runs_only_when_booked || !demand.booking.empty();
  const Instant end = schedule::end_of(now_, demand.limit);
  bool has_booking = false;
  for (const schedule::Reservation& reservation : scheduler_.calendar.reservations()) {
    const auto is_allowed = [&](NodeId node) { return demand.shape.may_use(node); };
    if (reservation.until <= now_ || std::ranges::none_of(reservation.nodes, is_allowed)) continue;
    const std::string begins = site_time(policy, reservation.from);
    if (reservation.admits(user)) {
      if (!needs_booking || (!demand.booking.empty() && demand.booking != reservation.name))
        continue;
      has_booking = true;
      if (reservation.from > now_ && ranking().planner.fits_in(key, reservation))
        return {Obstacle::kBooking,
                fmt::format("waiting for booking {}, at {}", reservation.name, begins)};
    } else if (reservation.from < end &&
               (!needs_booking || (reservation.is_maintenance() && reservation.from <= now_))) {
      const Obstacle obstacle =
          reservation.is_maintenance() ? Obstacle::kMaintenance : Obstacle::kBookedByOthers;
      const std::string what = reservation.is_maintenance()
                                   ? fmt::format("maintenance ({})", reservation.name)
                                   : "another's booking";
      if (reservation.from <= now_) {
        return {obstacle, fmt::format("its nodes are in {} until {}", what,
                                      site_time(policy, reservation.until))};
      }
      return {obstacle,
              fmt::format("{} end before {} at {}",
                          end == kNever ? "with no time limit, it might not" : "it would not", what,
                          begins)};
    }
  }
  if (has_booking)
    return {Obstacle::kBooking, "it needs more nodes or time than its owner's bookings have left"};
  if (!demand.booking.empty())
    return {Obstacle::kBooking, fmt::format("booking {} is over", demand.booking)};
  return {Obstacle::kBooking,
          "jobs run only in booked time, and its owner has none: see muster book"};
}

Reasons::Reason Reasons::of_capacity(const SortKey& key) {
  const schedule::Demand& demand = key.demand();
  std::vector<schedule::Capacity> capacities = scheduler_.machine.capacities();
  if (scheduler_.accounts.queue_of(demand.account).is_background)
    return {Obstacle::kResources, "waiting for idle nodes, as a background job"};
  const resource::Amounts licences = scheduler_.machine.free_licences(scheduler_.policy().licences);
  if (!licences.covers({.named = demand.licences}))
    return {Obstacle::kLicences,
            "waiting for licences: " + resource::format_amounts(demand.licences)};
  if (demand.excludes_other_users || scheduler_.machine.jobs_that_exclude_users() != 0) {
    const auto open =
        schedule::Tenants(scheduler_.machine, scheduler_.accounts).open_to(demand, capacities);
    if (!place(demand.shape, open) && place(demand.shape, capacities))
      return {Obstacle::kResources, "waiting for nodes that it need not share with another user"};
  }
  if (const auto placement = place(demand.shape, capacities)) {
    Strings away;
    for (const schedule::NodePlacement& share : *placement) {
      if (scheduler_.machine.state(share.node) == schedule::Machine::State::kAway)
        away.push_back(nodes_.at(share.node).config.name);
    }
    if (!away.empty()) return {Obstacle::kNodesClosed, "waiting to hear from " + fold_hosts(away)};
    const auto fits = [&](const schedule::Window& window) {
      return ranking().planner.fit_now(key, window, capacities).has_value();
    };
    if (std::ranges::none_of(ranking().planner.windows_now(demand), fits)) {
      if (const Instant until = key.arrival.since + demand.switch_wait; until > now_) {
        return {Obstacle::kResources, fmt::format("waiting up to {} for nodes under fewer switches",
                                                  roughly(until - now_))};
      }
      return {Obstacle::kBookedByOthers,
              "the free nodes are booked, or due for maintenance, before it would end"};
    }
    for (const auto* slots : {&last_pass_.backfill_reservations, &last_pass_.earmarks}) {
      if (slots->empty() || slots->back().job == key.arrival.job) continue;
      return {Obstacle::kPriority, fmt::format("it would delay job {}, which is ahead of it",
                                               number(slots->back().job))};
    }
    if (const auto kept = last_pass_.limits_kept_for; kept && kept != key.arrival.job) {
      return {
          Obstacle::kPriority,
          fmt::format("room under its limits is kept for job {}, which is overdue", number(*kept))};
    }
    if (!demand.licences.empty())
      return {Obstacle::kLicences, "the free licences are kept for a job that is ahead of it"};
    return {Obstacle::kNone, "about to start"};
  }
  return {Obstacle::kResources, "waiting for " + what_it_lacks(demand.shape, capacities)};
}

std::string Reasons::of_running(const Job& job) const {
  const model::Attempt& attempt = job.attempt();
  Strings silent;
  for (const model::NodeAllocation& part : attempt.allocation) {
    if (!part.is_released && !nodes_.at(*nodes_.find(part.node)).is_connected)
      silent.push_back(part.node);
  }
  if (!silent.empty()) return "waiting to hear from " + fold_hosts(silent);
  if (job.state == JobState::kEnding)
    return attempt.verdict.summary.empty() ? "ending" : "ending, as " + attempt.verdict.summary;
  if (job.state == JobState::kPreparing) return "its nodes are being prepared";
  if (attempt.preemption_deadline) return "being preempted, as a background job";
  if (attempt.suspend_at > now_)
    return fmt::format("to be suspended in {}, as another job needs its CPUs",
                       roughly(*attempt.suspend_at - now_));
  if (attempt.pacing.pace == model::Pace::kFull) return "";
  return fmt::format("{}, as {}", describe(attempt.pacing.pace), attempt.pacing.why);
}

Strings Reasons::explain_priority(JobId job) {
  const SortKey key = key_of(job);
  std::size_t ahead = 0;
  for (const schedule::Queue::Fronts& fronts : scheduler_.queue.fronts()) {
    for (std::optional<schedule::Queue::QueuedJob> other : fronts) {
      for (; other && goes_after(key, ranking().ranker.key_of(*other)); ++ahead)
        other = scheduler_.queue.behind(*other->line, other->arrival);
    }
  }
  const schedule::Priority priority = priority_of(job);
  Strings parts{fmt::format("it is number {} of {} in the queue, by these in turn:", ahead + 1,
                            scheduler_.queue.size())};
  const auto add = [&](const std::string& part) { parts.push_back("  " + part); };
  if (priority.tier != schedule::Priority::Tier::kOrdinary)
    add(fmt::format("tier: {}", label(priority.tier)));
  add(fmt::format("level: {}, from its queue {}, {}the time of day {:+} and nice {:+}",
                  priority.level(), priority.queue,
                  priority.qos == 0 ? "" : fmt::format("its QOS {:+}, ", priority.qos),
                  priority.time_of_day, -std::int64_t{priority.nice}));
  if (priority.group_factor) {
    const auto& account = scheduler_.accounts[key.demand().account];
    const schedule::ShareUsage& group_account = ranking().group_accounts[account.group_account];
    for (const std::string& name : group_account.ancestors) {
      add(describe_share("group " + name, *std::ranges::find(ranking().group_accounts, name,
                                                             &schedule::ShareUsage::group)));
    }
    add(describe_share("group " + group_account.group, group_account));
    add(describe_share("its owner, within the group", ranking().members[account.member]));
  }
  if (priority.is_overdue || scheduler_.policy().order != schedule::QueueOrder::kDefault) {
    add(fmt::format("arrival: it has waited {}{}", roughly(priority.waited),
                    priority.is_overdue ? ", and is overdue" : ""));
  } else {
    add(fmt::format("age: {:.3g}, from its wait of {}, its time limit and its width", priority.age,
                    roughly(priority.waited)));
  }
  return parts;
}

std::optional<std::string> Reasons::foretell_delay(JobId job) {
  const auto* line = scheduler_.queue.line_of(job);
  if (line != nullptr && !scheduler_.policy().budgets.empty()) {
    const schedule::Demand& demand = line->first;
    const schedule::Accounting accounting(scheduler_.accounts, scheduler_.machine, now_);
    if (const auto overdraft =
            accounting.overdraft(demand.account, totals_of(demand.shape), demand.limit))
      return "it cannot start yet: " + describe_overdraft(scheduler_.policy(), *overdraft);
  }
  if (line == nullptr || (scheduler_.calendar.is_blank() && scheduler_.policy().periods.empty()) ||
      scheduler_.accounts.queue_of(line->first.account).is_background) {
    return std::nullopt;
  }
  const SortKey key = key_of(job);
  schedule::Planner& planner = ranking().planner;
  if (!planner.could_ever_fit(key.demand().shape) || planner.waits_only_for_jobs(key))
    return std::nullopt;
  const std::string why = of_calendar(key).text;
  const auto slot = planner.reserve(key);
  if (!slot || slot->at == kNever) return "it cannot start yet: " + why;
  return fmt::format("it will start at {} at the earliest, in {}: {}",
                     site_time(scheduler_.policy(), slot->at), roughly(slot->at - now_), why);
}

}  // namespace muster::controller
