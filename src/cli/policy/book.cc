#include <fmt/core.h>
#include <unistd.h>

#include "base/host_list.h"
#include "cli/cluster/table.h"
#include "cli/policy/commands.h"
#include "client/json.h"
#include "command/session.h"
#include "os/self.h"

namespace muster::cli {
namespace {

/// Seconds are shown only if there are any.
std::string to_the_minute(Instant instant) {
  std::string text = format_local(instant);
  if (text.ends_with(":00")) text.resize(text.size() - 3);
  return text;
}

/// A released booking is past, so without this it would just be missing from the list.
void print_releases(const std::vector<model::Booking>& past) {
  for (const model::Booking& one : past) {
    if (one.state != model::Booking::State::kReleased || one.owner != UserId{getuid()}) continue;
    fmt::print("\nYour booking {} was released at {}, as no job had used it.\n", number(one.id),
               to_the_minute(one.until));
  }
}

int list_bookings(client::Client& cluster, bool with_past, bool as_json) {
  const Instant now = os::now();
  auto list = cluster.exists()
                  ? cluster.call(protocol::ListBookings{with_past ? Instant{} : now + -24h})
                  : protocol::BookingList{};
  if (!list) return command::give_up(cluster, list.error());
  std::vector<model::Booking> past;
  const auto is_left_out = [&](const model::Booking& one) {
    return !with_past && one.until <= now;
  };
  std::ranges::copy_if(list->bookings, std::back_inserter(past), is_left_out);
  std::erase_if(list->bookings, is_left_out);
  if (as_json) {
    JsonList items;
    for (const model::Booking& booking : list->bookings) items.add(client::to_json(booking, now));
    return 0;
  }
  {
    Table table({"ID", "NAME", "FOR", "STATE", "FROM", "UNTIL", "NODES"});
    for (const model::Booking& one : list->bookings) {
      const std::string whose =
          !one.owner          ? "maintenance"
          : one.group.empty() ? client::name_of(*one.owner)
                              : fmt::format("{} ({})", one.group, client::name_of(*one.owner));
      table.add({one.owner ? std::to_string(number(one.id)) : "", one.name, whose,
                 std::string(client::state_of(one, now)), to_the_minute(one.from),
                 to_the_minute(one.until), fold_hosts(one.nodes)});
    }
  }
  print_releases(past);
  if (list->is_off_unless_booked) fmt::print("\nThe cluster is on only in booked time.\n");
  if (list->node_hours_left)
    fmt::print("\nYou can book {} more node-hours.\n", *list->node_hours_left);
  return 0;
}

int make_booking(client::Client& cluster, const protocol::Book& call, bool as_json) {
  const auto booked = cluster.call(call);
  if (!booked) return command::give_up(cluster, booked.error());
  if (!booked->booking) {
    if (as_json) {
      const Json offer = time_or_null(booked->offer);
      fmt::print("{}", Json(Json::Object{{"clash", booked->clash}, {"next_free", offer}}).text());
    }
    return command::complain(
        {.cause = booked->clash,
         .remedy = booked->offer ? fmt::format("the next free slot is at {}, and --next takes it",
                                               to_the_minute(*booked->offer))
                                 : "no later slot is free either; try fewer nodes"},
        command::kRefused);
  }
  const model::Booking& booking = *booked->booking;
  if (as_json) {
    fmt::print("{}", Json(client::to_json(booking, os::now())).text());
  } else {
    fmt::print("Booking {}: {}, from {} until {}.\n", number(booking.id), fold_hosts(booking.nodes),
               to_the_minute(booking.from), to_the_minute(booking.until));
    if (booked->release_after) {
      fmt::print("It is released if no job has used it {} after it begins.\n",
                 format_duration(*booked->release_after));
    }
  }
  if (!booked->warning.empty()) command::say("warning: " + booked->warning);
  return 0;
}

/// Beside --at 14:00, a length of 2:00 or 30 looks like hours or minutes, and would be neither.
Result<Duration> parse_length(std::string_view text) {
  if (text.find_first_not_of("0123456789:") != text.npos || std::ranges::count(text, ':') > 1)
    return parse_duration(text);
  return fail(
      {.cause = fmt::format("'{}' has no unit", text), .remedy = "write it like 90m or 2h"});
}

}  // namespace

int book(const Strings& arguments) {
  protocol::Book call{.token = os::random_hex(32)};
  std::optional<Instant> from;
  std::optional<Instant> until;
  std::optional<Duration> length;
  std::optional<std::uint32_t> cancelled;
  bool with_past = false;
  bool as_json = false;
  const Instant now = os::now();
  const auto add_features = [&](std::string_view text) {
    for (const std::string_view one : split(text, ',')) call.features.emplace_back(trim(one));
    return Result<void>();
  };
  const auto parsed = command::parse_only_options(
      {.command = "muster book",
       .usage = "[--at WHEN] [--for TIME] [-N NODES] | --cancel ID",
       .about = "Sets whole nodes aside for you, or for a group. Your jobs then use them by "
                "themselves.\n"
                "With no time given, it lists the bookings and the maintenance to come.",
       .options =
           {{"at", 0, "WHEN", "when it begins: 18:30, 2031-03-09T18:30 or +2h (default: now)",
             command::set_parsed(from,
                                 [&](std::string_view text) { return parse_instant(text, now); })},
            {"for", 0, "TIME", "how long it lasts, like 90m",
             command::set_parsed(length, parse_length)},
            {"until", 0, "WHEN", "or when it ends",
             command::set_parsed(
                 until,
                 [&](std::string_view text) { return parse_instant(text, from.value_or(now)); })},
            {"nodes", 'N', "N", "how many nodes (default: 1, or all of --on)",
             command::set_count(call.count, 1, kMaxHosts)},
            {"on", 0, "NODES", "choose only among these nodes",
             command::set_parsed(call.nodes, expand_hosts)},
            {"features", 'C', "A,B", "what every node must have", add_features},
            {"group", 'g', "GROUP", "let this group use it too; or everyone",
             command::set_text(call.group)},
            {"name", 'J', "NAME", "what to call it", command::set_text(call.name)},
            {"next", 0, "", "if that time is taken, take the next free slot",
             command::set_flag(call.takes_next_free)},
            {"cancel", 0, "ID", "give a booking up", command::set_count(cancelled, 1, UINT32_MAX)},
            {"all", 'a', "", "list past bookings too", command::set_flag(with_past)},
            {"json", 0, "", "print JSON", command::set_flag(as_json)}},
       .examples = "muster book --at 14:00 --for 2h -N 4\n"
                   "muster book --at 2031-03-09T09:00 --until 12:00 -N 16 --group class101\n"
                   "muster book --cancel 7"},
      arguments);
  if (!parsed) return command::complain(parsed.error());
  const bool makes_one = from || until || length || call.count != 0 || !call.nodes.empty();
  if (makes_one && cancelled)
    return command::complain({.cause = "--cancel goes with no other option"});
  if (makes_one && length.has_value() == until.has_value())
    return command::complain({.cause = "a booking needs either --for or --until"});
  auto cluster = command::open_cluster();
  if (!cluster) return command::complain(cluster.error(), command::kRefused);
  if (cancelled) {
    const auto done = cluster->call(protocol::Unbook{model::BookingId{*cancelled}});
    return done ? 0 : command::give_up(*cluster, done.error());
  }
  if (!makes_one) return list_bookings(*cluster, with_past, as_json);
  if (cluster->location().is_personal())
    return command::complain(
        {.cause = "no shared cluster is configured, so there is nothing to book"},
        command::kRefused);
  call.from = from.value_or(now);
  call.length = length ? *length : *until - call.from;
  if (call.length <= 0ms)
    return command::complain({.cause = "the booking would end before it begins"});
  if (call.nodes.empty()) call.count = std::max(call.count, 1U);
  return make_booking(*cluster, call, as_json);
}

}  // namespace muster::cli
