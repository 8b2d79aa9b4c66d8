#include "controller/bookings/bookings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "controller/bookings/slot_finder.h"

namespace muster::controller {
namespace {

using model::Booking;
using model::BookingId;

constexpr std::string_view kEveryone = "everyone";
constexpr std::size_t kMostHeld = 2000;
constexpr std::size_t kMostHeldByAUser = 100;
constexpr std::size_t kMostInMemory = 10'000;
constexpr std::size_t kMostTextBytes = 128;
constexpr double kSlackNodeHours = 1e-9;  ///< For the errors of floating point.

double node_hours(std::size_t nodes, Duration length) {
  return static_cast<double>(nodes) * in_seconds(length) / 3600;
}

/// What is left is rounded down and what is asked up, so a figure that seems to fit does fit.
double round_down(double hours) { return std::floor(100 * (hours + kSlackNodeHours)) / 100; }
double round_up(double hours) { return std::ceil(100 * (hours - kSlackNodeHours)) / 100; }

bool includes_all(const Strings& all, const Strings& some) {
  return std::ranges::all_of(some, [&](const auto& one) { return std::ranges::count(all, one); });
}

}  // namespace

Bookings::Bookings(const config::Config& config, ClusterState& state, Nodes& nodes, Instant now)
    : config_(config), state_(state), nodes_(nodes), awake_since_(now) {
  for (const auto& [id, booking] : state.bookings.all()) {
    if (booking.state == Booking::State::kHeld) held_.insert(id);
  }
}

Strings Bookings::groups_of(UserId user) const {
  const schedule::UserInfo user_info = state_.user_info(user);
  Strings groups;
  for (const schedule::Group& group : config_.policy.groups) {
    if (config_.policy.may_charge(user_info, group)) groups.push_back(group.name);
  }
  for (const std::string& group : user_info.groups) {
    if (config_.policy.group(group) == nullptr) groups.push_back(group);
  }
  groups.emplace_back(kEveryone);
  return groups;
}

bool Bookings::admits(const Booking& booking, UserId user) const {
  return booking.owner == user ||
         (!booking.group.empty() && std::ranges::count(groups_of(user), booking.group) != 0);
}

void Bookings::publish() {
  std::map<std::string, std::set<UserId>> members;
  if (!held_.empty()) {
    for (const auto& [user, user_info] : state_.users.all()) {
      for (const std::string& group : groups_of(user)) members[group].insert(user);
    }
  }
  std::vector<schedule::Reservation> reservations;
  const auto add = [&](const Booking& booking) {
    schedule::Reservation reservation{booking.name, booking.from, booking.until};
    for (const std::string& name : booking.nodes) {
      if (const auto node = nodes_.find(name)) reservation.nodes.push_back(*node);
    }
    std::ranges::sort(reservation.nodes);
    reservation.is_for_everyone = booking.group == kEveryone;
    if (!reservation.is_for_everyone) reservation.users = members[booking.group];
    if (booking.owner) reservation.users.insert(*booking.owner);
    reservations.push_back(std::move(reservation));
  };
  for (const Booking& window : config_.maintenance) add(window);
  for (const BookingId id : held_) add(at(id));
  nodes_.scheduler().calendar = {nodes_.size(), std::move(reservations),
                                 config_.policy.runs_only_when_booked};
}

bool Bookings::may_book(const Caller& caller) const {
  const std::optional<config::BookingRules>& rules = config_.booking;
  return caller.is_admin ||
         (rules && (rules->users.empty() || is_among(state_.user_info(caller.user), rules->users)));
}

std::optional<Duration> Bookings::release_after() const {
  return config_.booking ? config_.booking->release_after : std::nullopt;
}

bool Bookings::is_out_of_service(NodeId node) const {
  return nodes_.machine().state(node) == schedule::Machine::State::kClosed &&
         (nodes_.is_down(node) || nodes_.record(node).drained_for);
}

std::string Bookings::describe_outages(const Strings& names) const {
  std::map<std::string, Strings> by_state;
  for (const std::string& name : names) {
    if (const auto node = nodes_.find(name); node && is_out_of_service(*node))
      by_state[nodes_.record(*node).drained_for ? "drained" : "down"].push_back(name);
  }
  if (by_state.empty()) return "";
  return describe_nodes(by_state) + ", and may still be out of service when the booking begins";
}

protocol::Booked Bookings::reply_for(const Booking& booking) const {
  protocol::Booked reply{.booking = booking, .warning = describe_outages(booking.nodes)};
  if (release_after() < booking.until - booking.from) reply.release_after = release_after();
  return reply;
}

std::optional<double> Bookings::node_hours_left(const Caller& caller, Instant now) const {
  if (caller.is_admin || !config_.booking || !config_.booking->node_hours) return std::nullopt;
  double left = *config_.booking->node_hours;
  for (const BookingId id : held_) {
    const Booking& booking = at(id);
    if (booking.owner == caller.user && booking.until > now)
      left -= node_hours(booking.nodes.size(), booking.until - booking.from);
  }
  return std::max(left, 0.0);
}

Result<void> Bookings::check_rules(const Caller& caller, const protocol::Book& call,
                                   std::size_t count, Instant now) const {
  const auto own = std::ranges::count(held_, caller.user, [&](auto id) { return at(id).owner; });
  if (held_.size() >= kMostHeld ||
      (!caller.is_admin && static_cast<std::size_t>(own) >= kMostHeldByAUser)) {
    return fail({.cause = fmt::format("a user may hold {} bookings, and all users {}",
                                      kMostHeldByAUser, kMostHeld),
                 .remedy = "cancel one, or wait for one to end"});
  }
  if (caller.is_admin) return {};
  if (!may_book(caller)) {
    return not_allowed("you may not book nodes on this cluster",
                       "ask an administrator; it is [booking] in muster.toml");
  }
  const config::BookingRules& rules = *config_.booking;
  const Strings groups = groups_of(caller.user);
  if (!call.group.empty() && std::ranges::count(groups, call.group) == 0) {
    return fail({.cause = fmt::format("you are not in a group '{}'", call.group),
                 .remedy = "you can book for: " + join(groups, ", ")});
  }
  if (rules.max_length && call.length > rules.max_length)
    return fail({.cause = "a booking may last at most " + format_duration(*rules.max_length)});
  if (call.from - now > rules.max_ahead) {
    return fail({.cause = fmt::format("a booking may begin at most {} from now",
                                      format_duration(rules.max_ahead))});
  }
  const double asked = node_hours(count, call.length);
  if (const auto left = node_hours_left(caller, now); left && asked > *left + kSlackNodeHours) {
    return fail({.cause = fmt::format("that is {} node-hours, and you have {} of {} left",
                                      round_up(asked), round_down(*left), *rules.node_hours),
                 .remedy = "book less, or cancel another; hours come back as bookings end"});
  }
  return {};
}

Result<std::vector<NodeId>> Bookings::candidates_for(const Caller& caller,
                                                     const protocol::Book& call) const {
  if (auto known = nodes_.check_exist(call.nodes); !known) return fail(known.error());
  const std::set<std::string> named(call.nodes.begin(), call.nodes.end());
  const Strings open = caller.is_admin || !config_.booking ? Strings{} : config_.booking->nodes;
  std::vector<NodeId> found;
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const config::NodeConfig& node = nodes_.at(id_at<NodeId>(i)).config;
    if (node.declared.cpus != 0U && (named.empty() || named.contains(node.name)) &&
        schedule::is_listed(node.name, open) && includes_all(node.features, call.features)) {
      found.push_back(id_at<NodeId>(i));
    }
  }
  const std::size_t needed = std::max<std::size_t>(call.count != 0 ? call.count : named.size(), 1);
  if (found.size() >= needed) return found;
  return fail({.cause = fmt::format("that takes {}, and {} of those asked for can be booked",
                                    count_of(needed, "node"), found.size()),
               .remedy = "muster nodes shows what there is"});
}

Result<protocol::Booked> Bookings::book(const Caller& caller, const protocol::Book& call,
                                        Instant now) {
  if (call.token.empty() ||
      std::max({call.token.size(), call.name.size(), call.group.size()}) > kMostTextBytes) {
    return fail({.cause = fmt::format("a booking's name has at most {} bytes", kMostTextBytes)});
  }
  for (const auto& [id, made] : state_.bookings.all()) {
    if (made.owner == caller.user && made.token == call.token) return reply_for(made);
  }
  if (call.length < 1s || call.length > kTenYears || call.from > now + kTenYears)
    return fail({.cause = "a booking lasts at least a second, and lies within ten years"});
  // A little slack, for "now" on a host whose clock is behind.
  if (call.from < now + -5min) {
    // The caller's time zone may not be the site's, so no time of day is quoted.
    const auto ago = std::chrono::floor<std::chrono::minutes>(now - std::max(call.from, Instant{}));
    return fail({.cause = fmt::format("that start is {} in the past", format_duration(ago))});
  }
  const auto candidates = candidates_for(caller, call);
  if (!candidates) return fail(candidates.error());
  const std::size_t count = call.count != 0 ? call.count : candidates->size();
  if (auto allowed = check_rules(caller, call, count, now); !allowed) return fail(allowed.error());

  const SlotFinder finder(nodes_, caller.user, now);
  Instant from = std::max(call.from, now);
  if (!finder.pick(*candidates, count, from, from + call.length)) {
    const Duration ahead = caller.is_admin ? kTenYears : config_.booking->max_ahead;
    const auto offer = finder.next_free(*candidates, count, from, call.length, now + ahead);
    if (!offer || !call.takes_next_free)
      return protocol::Booked{
          {}, finder.describe_clash(*candidates, from, from + call.length), offer};
    from = *offer;
  }
  const Strings chosen = *finder.pick(*candidates, count, from, from + call.length);
  if (const std::string outages = describe_outages(chosen);
      call.needs_working_nodes && !outages.empty())
    return protocol::Booked{.clash = outages, .warning = outages};

  const auto& all = state_.bookings.all();
  const BookingId id{all.empty() ? 1 : number(all.rbegin()->first) + 1};
  const Booking& booking = state_.bookings.edit(id) = {
      .id = id,
      .owner = caller.user,
      .group = call.group,
      .name = call.name.empty() ? std::to_string(number(id)) : call.name,
      .nodes = chosen,
      .from = from,
      .until = from + call.length,
      .token = call.token,
      .takes_any_nodes = call.nodes.empty()};
  held_.insert(id);
  publish();
  return reply_for(booking);
}

void Bookings::end(BookingId id, Booking::State state, Instant now) {
  Booking& booking = state_.bookings.edit(id);
  booking.state = state;
  if (now > booking.from) booking.until = std::min(booking.until, now);
  held_.erase(id);
  if (state_.bookings.all().size() <= kMostInMemory) return;
  const auto oldest = std::ranges::find_if(
      state_.bookings.all(), [&](const auto& entry) { return !held_.contains(entry.first); });
  state_.bookings.drop(BookingId{oldest->first});
}

Result<protocol::Done> Bookings::cancel(const Caller& caller, BookingId id, Instant now) {
  const Booking* booking = state_.bookings.find(id);
  if (booking == nullptr) {
    return not_found(fmt::format("there is no booking {}", number(id)), "muster book lists them");
  }
  if (!caller.is_admin && booking->owner != caller.user)
    return not_allowed(fmt::format("booking {} is another user's", number(id)));
  if (!held_.contains(id)) return protocol::Done{0};
  end(id, Booking::State::kCancelled, now);
  publish();
  return protocol::Done{1};
}

protocol::BookingList Bookings::list(const Caller& caller, const protocol::ListBookings& call,
                                     Instant now) const {
  protocol::BookingList list{.time_zone = config_.policy.zone.name(),
                             .is_off_unless_booked = config_.policy.runs_only_when_booked,
                             .wake_ahead = config_.power.off_after ? config_.policy.boot_time : 0ms,
                             .release_after = release_after(),
                             .may_book = may_book(caller),
                             .groups = groups_of(caller.user)};
  if (const auto left = node_hours_left(caller, now)) list.node_hours_left = round_down(*left);
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    if (const auto node = id_at<NodeId>(i); is_out_of_service(node))
      list.out_of_service.push_back(nodes_.at(node).config.name);
  }
  const auto add = [&](const Booking& booking) {
    if (booking.until <= call.from || booking.from >= call.until) return;
    list.bookings.emplace_back(booking).token.clear();
  };
  for (const Booking& window : config_.maintenance) add(window);
  for (const auto& [id, booking] : state_.bookings.all()) {
    if (booking.state != Booking::State::kCancelled || booking.was_used) add(booking);
  }
  std::ranges::stable_sort(list.bookings, {}, &Booking::from);
  return list;
}

Result<std::string> Bookings::name_for(const std::string& text, UserId user) const {
  for (const BookingId id : held_) {
    if ((text == at(id).name || text == std::to_string(number(id))) && admits(at(id), user))
      return at(id).name;
  }
  return fail({.cause = fmt::format("there is no booking '{}' that is open to you", text),
               .remedy = "muster book lists them"});
}

bool Bookings::is_used_by(const Booking& booking, UserId user,
                          const schedule::Placement& placement) const {
  return admits(booking, user) && std::ranges::any_of(placement, [&](const auto& share) {
           return std::ranges::count(booking.nodes, nodes_.at(share.node).config.name) != 0;
         });
}

void Bookings::note_use(const schedule::Decisions& decisions, Instant now) {
  for (const BookingId id : held_) {
    if (at(id).was_used || at(id).from > now) continue;
    const auto uses = [&](const schedule::Slot& slot) {
      return is_used_by(at(id), state_.live(slot.job).user, slot.placement);
    };
    if (std::ranges::any_of(decisions.starts, uses) ||
        std::ranges::any_of(decisions.earmarks, uses))
      state_.bookings.edit(id).was_used = true;
  }
}

/// Whether a job needs the booking: one that began before it did, or one that can run nowhere else.
bool Bookings::is_in_demand(const Booking& booking) const {
  const schedule::Scheduler& scheduler = nodes_.scheduler();
  for (const auto& [job, running_job] : scheduler.machine.running()) {
    if (is_used_by(booking, state_.live(job).user, running_job.placement)) return true;
  }
  const auto needs_it = [&](const schedule::Queue::QueuedJob& front) {
    const std::string& named = front.line->first.booking;
    return named.empty() ? config_.policy.runs_only_when_booked : named == booking.name;
  };
  return std::ranges::any_of(scheduler.queue.fronts(), [&](const schedule::Queue::Fronts& fronts) {
    return std::ranges::any_of(fronts, needs_it) &&
           admits(booking, scheduler.accounts[fronts.front().account].user);
  });
}

bool Bookings::replace_failed_nodes(const Booking& booking, Instant now) {
  bool has_changed = false;
  for (std::size_t i = 0; i < booking.nodes.size(); ++i) {
    const auto failed = nodes_.find(booking.nodes[i]);
    if (!failed || !is_out_of_service(*failed)) continue;
    const protocol::Book alike{.features = nodes_.at(*failed).config.features};
    auto spares = candidates_for({*booking.owner}, alike).value_or(std::vector<NodeId>{});
    std::erase_if(spares, [&](NodeId node) {
      return nodes_.machine().state(node) == schedule::Machine::State::kClosed ||
             nodes_.total(node).cpus < nodes_.total(*failed).cpus;
    });
    if (spares.empty()) continue;
    const auto spare = SlotFinder(nodes_, *booking.owner, now)
                           .pick(spares, 1, std::max(booking.from, now), booking.until);
    if (!spare) continue;
    state_.log(
        {.at = now,
         .topic = "booking",
         .nodes = {booking.nodes[i]},
         .text = fmt::format("replaced by {} in booking {}", spare->front(), number(booking.id))});
    state_.bookings.edit(booking.id).nodes[i] = spare->front();
    publish();
    has_changed = true;
  }
  return has_changed;
}

bool Bookings::on_tick(Instant now) {
  const auto patience = release_after();
  bool has_changed = false;
  for (const BookingId id : std::set(held_)) {
    const Booking& booking = at(id);
    if (now >= booking.until) {
      end(id, Booking::State::kOver, now);
      has_changed = true;
    } else if (patience && !booking.was_used &&
               now - std::max(booking.from, awake_since_) >= *patience) {
      if ((state_.bookings.edit(id).was_used = is_in_demand(booking))) continue;
      state_.log({.at = now,
                  .topic = "booking",
                  .nodes = booking.nodes,
                  .text = fmt::format("booking {} was released, as no job had come in {}",
                                      number(id), format_duration(*patience))});
      end(id, Booking::State::kReleased, now);
      has_changed = true;
    } else if (booking.takes_any_nodes && booking.from - now <= 2 * config_.policy.boot_time) {
      if (replace_failed_nodes(booking, now)) has_changed = true;
    }
  }
  if (has_changed) publish();
  return has_changed;
}

}  // namespace muster::controller
