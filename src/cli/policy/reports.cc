#include "cli/policy/reports.h"

#include <fmt/core.h>

#include "cli/cluster/session.h"

namespace muster::cli {

Result<std::string> parse_month(std::string_view text) {
  const auto [year, month] = cut(text, '-');
  const auto number_of_month = parse_integer<std::uint8_t>(month).value_or(0);
  if (year.size() == 4 && parse_integer<std::uint16_t>(year) && number_of_month >= 1 &&
      number_of_month <= 12)
    return fmt::format("{}-{:02}", year, number_of_month);
  return fail(
      {.cause = fmt::format("'{}' is not a month", text), .remedy = "write it like 2031-03"});
}

std::string_view state_of(const store::Booking& booking, Instant now) {
  if (booking.state == store::Booking::State::kCancelled) return "cancelled";
  if (booking.state == store::Booking::State::kReleased) return "released";
  return now >= booking.until ? "over" : now >= booking.from ? "active" : "held";
}

Json::Object to_json(const store::Booking& booking, Instant now) {
  return {{"id", booking.owner ? Json(number(booking.id)) : Json()},
          {"kind", booking.owner ? "booking" : "maintenance"},
          {"name", booking.name},
          {"user", booking.owner ? Json(name_of(*booking.owner)) : Json()},
          {"group", booking.group.empty() ? Json() : Json(booking.group)},
          {"state", state_of(booking, now)},
          {"from", format_utc(booking.from)},
          {"until", format_utc(booking.until)},
          {"nodes", booking.nodes}};
}

Json::Object to_json(const client::UsageReport& report) {
  Json::Array months;
  for (const client::MonthlyUsage& row : report.months) {
    months.emplace_back(Json::Object{{"month", row.month},
                                     {"group", row.group},
                                     {"user", name_of(row.user)},
                                     {"cpu_hours", row.cpu_hours},
                                     {"jobs", row.jobs}});
  }
  Json::Array shares;
  for (const client::Standing& row : report.standings) {
    shares.emplace_back(Json::Object{{"group", row.group},
                                     {"user", row.user ? Json(name_of(*row.user)) : Json()},
                                     {"share", row.share},
                                     {"share_fraction", row.share_fraction},
                                     {"recent_cpu_hours", row.cpu_hours},
                                     {"usage_fraction", row.usage_fraction},
                                     {"factor", row.factor}});
  }
  Json::Array energy;
  for (const store::SavingRecord& row : report.savings) {
    energy.emplace_back(Json::Object{
        {"month", row.month}, {"node_hours_off", row.node_hours_off}, {"kwh_saved", row.kwh}});
  }
  return {{"usage", months},
          {"fair_share", report.has_fair_share},
          {"shares", shares},
          {"energy", energy}};
}

Json::Object to_json(const client::Priority& priority) {
  return {{"tier", label(priority.tier)},
          {"level", priority.level()},
          {"queue", priority.queue},
          {"time_of_day", priority.time_of_day},
          {"nice", priority.nice},
          {"group_factor", priority.group_factor},
          {"user_factor", priority.user_factor},
          {"waited_s", schedule::in_seconds(priority.waited)},
          {"age", priority.age},
          {"overdue", priority.is_overdue}};
}

}  // namespace muster::cli
