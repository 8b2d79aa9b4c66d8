// The API's paths about nodes, the operations log, bookings and usage.
#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "client/json.h"
#include "command/session.h"
#include "os/self.h"
#include "web/api.h"

namespace muster::web {
namespace {

/// A parameter that is a list of names, or folded ones such as "n[1-4]".
Strings names_in(Parameters& fields, std::string_view name) {
  const auto names = expand_hosts(fields.text(name));
  if (!names) fields.reject(name, "cannot be read: " + names.error().cause);
  return names.value_or(Strings{});
}

std::string month_in(Parameters& fields, std::string_view name) {
  const std::string text = fields.text(name);
  const auto month = parse_month(text);
  if (!month && !text.empty()) fields.reject(name, "must be a month such as 2031-03");
  return month.value_or("");
}

}  // namespace

Response get_nodes(Visit& visit) {
  const auto list = visit.call(protocol::ListNodes{});
  if (!list) return list.error();
  Json::Array nodes;
  for (const protocol::NodeView& node : list->nodes) nodes.emplace_back(client::to_json(node));
  return success(Json::Object{{"nodes", std::move(nodes)}});
}

Response get_events(Visit& visit) {
  Parameters& fields = visit.fields;
  protocol::ListEvents query{
      .most = static_cast<std::uint32_t>(fields.number("last", 1000).value_or(100)),
      .before = fields.number("before"),
      .after = fields.number("after").value_or(0),
      .topic = fields.text("topic"),
      .nodes = fold_hosts(names_in(fields, "node")),
      .since = fields.instant("since"),
      .search = fields.text("search"),
      .is_by_time = fields.flag("by_time")};
  if (const std::string level = fields.text("level"); !level.empty()) {
    const auto found = from_label<model::LogEntry::Level>(level);
    if (!found) fields.reject("level", "must be info, warning or alert");
    query.least = found.value_or(query.least);
  }
  const auto page = visit.call(query);
  if (!page) return page.error();
  Json::Array entries;
  for (const model::LogEntry& entry : page->entries) entries.emplace_back(client::to_json(entry));
  return success(Json::Object{{"events", std::move(entries)}, {"more_before", page->more_before}});
}

Response get_bookings(Visit& visit) {
  const auto list =
      visit.call(protocol::ListBookings{visit.fields.instant("from").value_or(os::now()),
                                        visit.fields.instant("until").value_or(kNever)});
  if (!list) return list.error();
  Json::Array bookings;
  for (const model::Booking& booking : list->bookings)
    bookings.emplace_back(client::to_json(booking, os::now()));
  return success(Json::Object{
      {"bookings", std::move(bookings)},
      {"time_zone", text_or_null(list->time_zone)},
      {"off_unless_booked", list->is_off_unless_booked},
      {"wake_ahead_s", list->wake_ahead / 1s},
      {"release_after_s", list->release_after ? Json(*list->release_after / 1s) : Json()},
      {"out_of_service", list->out_of_service},
      {"may_book", list->may_book && !visit.cluster.location().is_personal()},
      {"node_hours_left", list->node_hours_left},
      {"groups", list->groups}});
}

Response post_booking(Visit& visit) {
  if (visit.cluster.location().is_personal())
    return failure(Status::kRefused, {.cause = "a personal cluster has nothing to book"});
  Parameters& fields = visit.fields;
  protocol::Book call{
      .token = fields.text("key"),
      .name = fields.text("name"),
      .group = fields.text("group"),
      .count = static_cast<std::uint32_t>(fields.number("nodes", kMaxHosts).value_or(0)),
      .nodes = names_in(fields, "only_nodes"),
      .features = names_in(fields, "features"),
      .from = fields.instant("from").value_or(os::now()),
      .length = std::chrono::seconds(fields.number("length_s", UINT32_MAX).value_or(0)),
      .takes_next_free = fields.flag("next_free"),
      .needs_working_nodes = fields.flag("only_working")};
  if (call.token.empty()) call.token = os::random_hex(32);
  if (call.token.size() > protocol::kMaxTokenBytes)
    fields.reject("key", fmt::format("may have at most {} bytes", protocol::kMaxTokenBytes));
  if (call.length == 0s) fields.reject("length_s", "must be given, and at least 1");
  if (call.count == 0 && call.nodes.empty())
    fields.reject("nodes", "or 'only_nodes' must be given");
  const auto booked = visit.call(call);
  if (!booked) return booked.error();
  Json::Object json = booked->booking ? client::to_json(*booked->booking, os::now())
                                      : to_json(Error{.cause = booked->clash});
  if (!booked->booking) json.emplace_back("offer", time_or_null(booked->offer));
  json.emplace_back("warning", text_or_null(booked->warning));
  return {booked->booking ? Status::kCreated : Status::kRefused, Json(std::move(json)).text()};
}

Response delete_booking(Visit& visit) {
  const auto id = parse_integer<std::uint64_t>(visit.operand);
  if (!id) return failure(Status::kNotFound, {.cause = "a booking is named by its number"});
  const auto done = visit.call(protocol::Unbook{model::BookingId{*id}});
  return done ? success(Json::Object{{"cancelled", done->count}}) : done.error();
}

Response get_usage(Visit& visit) {
  const auto report = visit.call(protocol::ReportUsage{month_in(visit.fields, "first_month"),
                                                       month_in(visit.fields, "last_month")});
  if (!report) return report.error();
  Json::Object json = client::to_json(*report);
  json.emplace_back("this_month", report->this_month);
  json.emplace_back("time_zone", text_or_null(report->time_zone));
  return success(json);
}

}  // namespace muster::web
