#include "controller/jobs/reasons.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/host_list.h"
#include "controller/care/pacer.h"
#include "schedule/rescue.h"
#include "schedule/timetable.h"

namespace muster::controller {
namespace {

using client::Obstacle;
using schedule::Turn;
using store::JobRecord;
using store::JobState;

std::string roughly(Duration length) {
  return format_duration(std::chrono::ceil<std::chrono::seconds>(length));
}

/// With the zone's name, as the reader's own clock may be set to another.
std::string site_time(const schedule::Policy& policy, Instant instant) {
  const std::string& zone = policy.zone.name();
  return policy.zone.format(instant) + (zone.empty() ? "" : " " + zone);
}

std::string describe_share(std::string_view whose, const schedule::Standing& standing) {
  return fmt::format(
      "{}: factor {:.3f}, for {:.1f}% of the recent usage against a share of {:.1f}%", whose,
      standing.factor, 100 * standing.usage_fraction, 100 * standing.share_fraction);
}

}  // namespace

Reasons::Order::Order(const schedule::Scheduler& scheduler, Instant now)
    : standings(scheduler.accounts, scheduler.machine, now),
      planner(scheduler.accounts, scheduler.calendar, scheduler.machine, now),
      ranker(scheduler.accounts, standings, now) {
  choose_rescues(scheduler, standings, planner, ranker, now);
  if (!scheduler.policy().has_fair_share) return;
  teams = standings.of_teams();
  members = standings.of_members();
}

Reasons::Order& Reasons::order() {
  if (order_) return *order_;
  for (const schedule::Slot& slot : last_pass_.earmarks) earmarks_[slot.job] = &slot;
  return order_.emplace(scheduler_, now_);
}

Turn Reasons::turn_of(JobId job) { return order().ranker.turn_of(scheduler_.queue.ticket_of(job)); }

schedule::Priority Reasons::priority_of(JobId job) {
  const schedule::Queue::Ticket ticket = scheduler_.queue.ticket_of(job);
  schedule::Priority priority = order().ranker.priority_of(ticket);
  if (!scheduler_.policy().has_fair_share) return priority;
  const auto& account = scheduler_.accounts[ticket.account];
  priority.group_factor = order().teams[account.team].factor;
  priority.user_factor = order().members[account.member].factor;
  return priority;
}

client::JobView Reasons::view(JobRecord job, const Caller& caller) {
  if (!caller.is_admin && caller.user != job.user) job.from_log = {};
  if (job.state != JobState::kPending) {
    std::string reason = is_over(job.state) ? best_finding(job).summary : of_running(job);
    show_pace(job, reason);
    return {std::move(job), std::move(reason)};
  }
  job.group = nodes_.group_of(job);
  Reason reason = of_pending(job);
  const auto priority = scheduler_.queue.line_of(job.id) != nullptr
                            ? std::optional(priority_of(job.id))
                            : std::nullopt;
  return {std::move(job), std::move(reason.text), reason.obstacle, priority};
}

Reasons::Reason Reasons::of_pending(const JobRecord& job) {
  if (const auto* line = scheduler_.queue.line_of(job.id)) {
    order();
    if (earmarks_.contains(job.id)) return of_earmark(*earmarks_[job.id]);
    const auto [entry, is_new] = of_lines_.try_emplace(line);
    if (is_new) entry->second = of_queued(job);
    return entry->second;
  }
  if (job.request.held) {
    if (!job.finding.summary.empty())
      return {Obstacle::kFailedStart, "held, as " + job.finding.summary};
    if (job.is_held_by_admin) return {Obstacle::kHeldByAdmin, "held by an administrator"};
    return {Obstacle::kHeldByOwner, "held by its owner"};
  }
  if (!job.unmet.empty()) {
    constexpr std::array kDeeds{"start", "succeed", "fail", "end"};
    return {
        Obstacle::kDependency,
        fmt::format(
            "waiting for job {} to {}{}", number(job.unmet[0].job.id),
            kDeeds.at(number(job.unmet[0].kind)),
            job.unmet.size() > 1 ? fmt::format(", and for {} more", job.unmet.size() - 1) : "")};
  }
  if (job.request.begin > now_)
    return {Obstacle::kStartTime,
            "waiting for its start time, in " + roughly(*job.request.begin - now_)};
  if (!job.request.array_limit) return {Obstacle::kNone, "about to join the queue"};
  return {Obstacle::kArrayLimit,
          fmt::format("its array runs at most {} at a time", *job.request.array_limit)};
}

Reasons::Reason Reasons::of_earmark(const schedule::Slot& slot) const {
  Strings asleep;
  for (const schedule::Share& share : slot.placement) {
    if (!nodes_.is_open(share.node)) asleep.push_back(nodes_.at(share.node).config.name);
  }
  if (asleep.empty()) return {Obstacle::kResources, "background jobs are giving way to it"};
  return {Obstacle::kNodesBooting, fmt::format("waiting for {} to boot", fold_hosts(asleep))};
}

Reasons::Reason Reasons::of_queued(const JobRecord& job) {
  const Turn turn = turn_of(job.id);
  const schedule::Demand& demand = turn.demand();
  if (!order().planner.could_ever_fit(demand.shape)) {
    if (const auto possible = nodes_.check_possible(job); !possible)
      return {Obstacle::kImpossible, possible.error().cause};
    Strings closed;
    std::string held_for;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      const auto node = id_at<NodeId>(i);
      if ((*demand.shape.allowed)[i] &&
          scheduler_.machine.state(node) == schedule::Machine::State::kClosed) {
        closed.push_back(nodes_.at(node).config.name);
        if (held_for.empty() && !nodes_.record(node).drained_for)
          held_for = nodes_.at(node).held_for;
      }
    }
    return {Obstacle::kNodesClosed,
            "waiting for nodes that are down or drained: " + fold_hosts(closed) +
                (held_for.empty() ? "" : " (" + held_for + ")")};
  }
  if (const auto excess = order().standings.excess(demand.account, tally_of(demand.shape));
      excess && !demand.is_forced) {
    return of_limit(*excess);
  }
  const bool is_background = scheduler_.accounts.queue_of(demand.account).is_background;
  if (!order().planner.is_in_season(demand) ||
      (!is_background && !order().planner.waits_only_for_jobs(turn))) {
    return of_calendar(turn);
  }
  return of_room(turn);
}

Reasons::Reason Reasons::of_limit(const schedule::Excess& excess) const {
  constexpr std::array kObstacles{Obstacle::kUserLimit, Obstacle::kGroupLimit,
                                  Obstacle::kQueueLimit};
  const schedule::Limit& limit = *excess.cap->limit;
  const std::string whose = limit.per == schedule::Limit::Per::kUser
                                ? "its owner"
                                : fmt::format("the {} {}", label(limit.per), excess.cap->subject);
  const bool names_queues = limit.per != schedule::Limit::Per::kQueue && !limit.queues.empty();
  return {kObstacles.at(number(limit.per)),
          fmt::format("{} may have {} at a time{}, and has {}", whose,
                      count_of(excess.most, excess.unit),
                      names_queues ? " in " + join(limit.queues, ", ") : "", excess.held)};
}

Reasons::Reason Reasons::of_calendar(const Turn& turn) {
  const schedule::Demand& demand = turn.demand();
  const schedule::Policy& policy = scheduler_.policy();
  if (!order().planner.is_in_season(demand)) {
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
  for (const schedule::Closure& closure : scheduler_.calendar.closures()) {
    const auto is_allowed = [&](NodeId node) {
      return bool{(*demand.shape.allowed)[number(node)]};
    };
    if (closure.until <= now_ || std::ranges::none_of(closure.nodes, is_allowed)) continue;
    const std::string begins = site_time(policy, closure.from);
    if (closure.admits(user)) {
      if (!needs_booking || (!demand.booking.empty() && demand.booking != closure.name)) continue;
      has_booking = true;
      if (closure.from > now_ && order().planner.fits_in(turn, closure))
        return {Obstacle::kBooking,
                fmt::format("waiting for booking {}, at {}", closure.name, begins)};
    } else if (closure.from < end &&
               (!needs_booking || (closure.is_maintenance() && closure.from <= now_))) {
      const Obstacle obstacle =
          closure.is_maintenance() ? Obstacle::kMaintenance : Obstacle::kBookedByOthers;
      const std::string what = closure.is_maintenance()
                                   ? fmt::format("maintenance ({})", closure.name)
                                   : "another's booking";
      if (closure.from <= now_) {
        return {obstacle, fmt::format("its nodes are in {} until {}", what,
                                      site_time(policy, closure.until))};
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

Reasons::Reason Reasons::of_room(const Turn& turn) {
  const schedule::Demand& demand = turn.demand();
  std::vector<schedule::Room> rooms = scheduler_.machine.rooms();
  if (scheduler_.accounts.queue_of(demand.account).is_background)
    return {Obstacle::kResources, "waiting for idle nodes, as a background job"};
  if (const auto placement = place(demand.shape, rooms)) {
    Strings away;
    for (const schedule::Share& share : *placement) {
      if (scheduler_.machine.state(share.node) == schedule::Machine::State::kAway)
        away.push_back(nodes_.at(share.node).config.name);
    }
    if (!away.empty()) return {Obstacle::kNodesClosed, "waiting to hear from " + fold_hosts(away)};
    const auto fits = [&](const schedule::Window& window) {
      return order().planner.fit_now(turn, window, rooms).has_value();
    };
    if (std::ranges::none_of(order().planner.windows_now(demand), fits)) {
      if (const Instant until = turn.waiter.since + demand.switch_wait; until > now_) {
        return {Obstacle::kResources, fmt::format("waiting up to {} for nodes under fewer switches",
                                                  roughly(until - now_))};
      }
      return {Obstacle::kBookedByOthers,
              "the free nodes are booked, or due for maintenance, before it would end"};
    }
    for (const auto* slots : {&last_pass_.promises, &last_pass_.earmarks}) {
      if (slots->empty() || slots->back().job == turn.waiter.job) continue;
      return {Obstacle::kPriority, fmt::format("it would delay job {}, which is ahead of it",
                                               number(slots->back().job))};
    }
    if (const auto kept = last_pass_.limits_kept_for; kept && kept != turn.waiter.job) {
      return {
          Obstacle::kPriority,
          fmt::format("room under its limits is kept for job {}, which is overdue", number(*kept))};
    }
    return {Obstacle::kNone, "about to start"};
  }
  // What it lacks is the first thing without which it would fit.
  schedule::Shape less = demand.shape;
  less.exclusive = false;
  if (place(less, rooms)) return {Obstacle::kResources, "waiting for whole nodes"};
  less.gpus_per_node = 0;
  if (place(less, rooms)) return {Obstacle::kResources, "waiting for GPUs"};
  less.memory_per_node_mib = less.memory_per_cpu_mib = 0;
  less.all_memory = false;
  return {Obstacle::kResources, place(less, rooms) ? "waiting for memory" : "waiting for CPUs"};
}

std::string Reasons::of_running(const JobRecord& job) const {
  Strings silent;
  for (const store::Seat& seat : job.seats) {
    if (!seat.is_released && !nodes_.at(*nodes_.find(seat.node)).is_connected)
      silent.push_back(seat.node);
  }
  if (!silent.empty()) return "waiting to hear from " + fold_hosts(silent);
  if (job.stop == store::Stop::kNone && job.gives_way_at) return "giving way, as a background job";
  if (job.stop == store::Stop::kNone) return job.is_launched ? "" : "its nodes are being prepared";
  return job.finding.summary.empty() ? "ending" : "ending, as " + job.finding.summary;
}

Strings Reasons::explain_priority(JobId job) {
  const Turn turn = turn_of(job);
  std::size_t ahead = 0;
  for (const schedule::Queue::Fronts& fronts : scheduler_.queue.fronts()) {
    for (std::optional<schedule::Queue::Ticket> other : fronts) {
      for (; other && goes_after(turn, order().ranker.turn_of(*other)); ++ahead)
        other = scheduler_.queue.behind(*other->line, other->waiter);
    }
  }
  const schedule::Priority priority = priority_of(job);
  Strings parts{fmt::format("it is number {} of {} in the queue, by these in turn:", ahead + 1,
                            scheduler_.queue.size())};
  const auto add = [&](const std::string& part) { parts.push_back("  " + part); };
  if (priority.tier != schedule::Priority::Tier::kOrdinary)
    add(fmt::format("tier: {}", label(priority.tier)));
  add(fmt::format("level: {}, from its queue {}, the time of day {:+} and nice {:+}",
                  priority.level(), priority.queue, priority.time_of_day,
                  -std::int64_t{priority.nice}));
  if (priority.group_factor) {
    const auto& account = scheduler_.accounts[turn.demand().account];
    const schedule::Standing& team = order().teams[account.team];
    add(describe_share("group " + team.group, team));
    add(describe_share("its owner, within the group", order().members[account.member]));
  }
  if (priority.is_overdue || scheduler_.policy().order != schedule::Order::kDefault) {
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
  if (line == nullptr || (scheduler_.calendar.is_blank() && scheduler_.policy().periods.empty()) ||
      scheduler_.accounts.queue_of(line->first.account).is_background) {
    return std::nullopt;
  }
  const Turn turn = turn_of(job);
  schedule::Planner& planner = order().planner;
  if (!planner.could_ever_fit(turn.demand().shape) || planner.waits_only_for_jobs(turn))
    return std::nullopt;
  const std::string why = of_calendar(turn).text;
  const auto slot = planner.promise(turn);
  if (!slot || slot->at == kNever) return "it cannot start yet: " + why;
  return fmt::format("it will start at {} at the earliest, in {}: {}",
                     site_time(scheduler_.policy(), slot->at), roughly(slot->at - now_), why);
}

}  // namespace muster::controller
