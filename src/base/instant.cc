#include "base/instant.h"

#include <fmt/core.h>

#include <array>
#include <ctime>
#include <optional>

#include "base/text.h"

namespace muster {
namespace {

std::tm broken_down(Instant instant, decltype(localtime_r) convert) {
  const std::time_t seconds = instant.since_epoch / 1s;
  std::tm parts{};
  convert(&seconds, &parts);
  return parts;
}

std::string formatted(const std::tm& parts, const char* format) {
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

std::optional<std::tm> read_as(const std::string& text, const char* format, std::tm parts) {
  parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
  const char* stop = strptime(text.c_str(), format, &parts);
  return stop != nullptr && *stop == '\0' ? std::optional(parts) : std::nullopt;
}

Instant instant_of(std::tm& parts) {
  parts.tm_isdst = -1;
  return {std::chrono::seconds(std::mktime(&parts))};
}

}  // namespace

std::tm local_time(Instant instant) { return broken_down(instant, localtime_r); }

std::string format_local(Instant instant) { return formatted(local_time(instant), "%F %T"); }

std::string format_utc(Instant instant) {
  return fmt::format("{}.{:03}Z", formatted(broken_down(instant, gmtime_r), "%FT%T"),
                     instant.since_epoch.count() % 1000);
}

Result<Instant> parse_instant(std::string_view text, Instant now) {
  const std::string typed(trim(text));
  if (typed == "now") return now;
  if (typed.starts_with('+') || typed.starts_with("now+")) {
    return parse_duration(cut(typed, '+').second).map([&](Duration delay) { return now + delay; });
  }
  const std::tm today = local_time(now);
  for (const char* format : {"%H:%M", "%T"}) {
    auto parts = read_as(typed, format, today);
    if (!parts) continue;
    if (std::tm copy = *parts; instant_of(copy) <= now) ++parts->tm_mday;
    return instant_of(*parts);
  }
  for (const char* format : {"%F", "%FT%H:%M", "%FT%T", "%F %H:%M", "%F %T"}) {
    auto parts = read_as(typed, format, today);
    if (!parts) continue;
    const int day = parts->tm_mday;
    const Instant instant = instant_of(*parts);
    if (parts->tm_mday == day) return instant;  // mktime turns 30 February into March.
  }
  return fail({.cause = fmt::format("'{}' is not a time", text),
               .remedy = "write it like 18:30, 2031-03-09T18:30 or +2h"});
}

Result<std::string> parse_month(std::string_view text) {
  const auto [year, month] = cut(text, '-');
  const auto number_of_month = parse_integer<std::uint8_t>(month).value_or(0);
  if (year.size() == 4 && parse_integer<std::uint16_t>(year) && number_of_month >= 1 &&
      number_of_month <= 12)
    return fmt::format("{}-{:02}", year, number_of_month);
  return fail(
      {.cause = fmt::format("'{}' is not a month", text), .remedy = "write it like 2031-03"});
}

}  // namespace muster
