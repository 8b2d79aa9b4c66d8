#include "base/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace muster {
namespace {

struct Unit {
  std::string_view name;
  Duration length;
};

constexpr std::array<Unit, 6> kUnits{
    {{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}, {"min", 1min}}};

std::optional<double> clock_milliseconds(std::string_view text) {
  const auto parts = split(text, ':');
  if (parts.size() > 3) return std::nullopt;
  double seconds = 0;
  for (const std::string_view part : parts) {
    const auto value = parse_integer<std::uint32_t>(part);
    if (!value) return std::nullopt;
    seconds = seconds * 60 + *value;
  }
  return seconds * 1000;
}

std::optional<double> unit_milliseconds(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789.";
  std::optional<double> total;
  while (!text.empty()) {
    const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
    text.remove_prefix(digits.size());
    std::string_view name = text.substr(0, text.find_first_of(kDigits));
    text.remove_prefix(name.size());
    name = name.empty() && !total ? "s" : trim(name);

    double value = 0;
    const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), value);
    const auto* unit = std::ranges::find(kUnits, name, &Unit::name);
    if (error != std::errc{} || stop != digits.end() || unit == kUnits.end()) return std::nullopt;
    total = total.value_or(0) + value * static_cast<double>(unit->length.count());
  }
  return total;
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  const auto milliseconds =
      contains(text, ":") ? clock_milliseconds(trim(text)) : unit_milliseconds(trim(text));
  if (!milliseconds) {
    return fail({.cause = fmt::format("'{}' is not a length of time", text),
                 .remedy = "write it like 90s, 10m, 1h30m or 01:30:00"});
  }
  if (*milliseconds > static_cast<double>(kTenYears.count())) {
    return fail({.cause = fmt::format("'{}' is longer than the limit of ten years", text)});
  }
  return Duration(std::llround(*milliseconds));
}

std::string format_duration(Duration duration) {
  if (duration < 1s) return fmt::format("{}ms", duration.count());
  std::string text;
  for (const Unit& unit : std::span(kUnits).first(3)) {
    if (duration >= unit.length) text += fmt::format("{}{}", duration / unit.length, unit.name);
    duration %= unit.length;
  }
  if (duration > 0ms) text += fmt::format("{}s", in_seconds(duration));
  return text;
}

std::string format_clock(Duration length, int hour_digits) {
  return fmt::format("{:0{}}:{:02}:{:02}", length / 1h, hour_digits, length / 1min % 60,
                     length / 1s % 60);
}

std::optional<std::uint64_t> parse_bytes(std::string_view text, std::string_view usual_unit) {
  constexpr double kMost = 0x1p60;
  text = trim(text);
  double amount = 0;
  const auto [stop, error] =
      std::from_chars(text.begin(), text.end(), amount, std::chars_format::fixed);
  if (error != std::errc{}) return std::nullopt;
  const std::string unit = lower_case(stop == text.end() ? usual_unit : trim({stop, text.end()}));
  if (unit.empty()) return amount == 0 ? std::optional<std::uint64_t>(0) : std::nullopt;

  const std::size_t place = std::string_view("kmgt").find(unit.front());
  const std::string_view tail = std::string_view(unit).substr(1);
  if (place == std::string_view::npos || !(tail.empty() || tail == "b" || tail == "ib"))
    return std::nullopt;
  const double bytes = std::ceil(amount * std::pow(1024.0, static_cast<double>(place + 1)));
  return bytes >= 0 && bytes <= kMost ? std::optional(static_cast<std::uint64_t>(bytes))
                                      : std::nullopt;
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < kKiB) return count_of(bytes, "byte");
  auto amount = static_cast<double>(bytes) / kKiB;
  std::string_view prefixes = "KMGTPE";
  for (; amount >= kKiB; amount /= kKiB) prefixes.remove_prefix(1);
  return fmt::format("{:.1f} {}iB", amount, prefixes.front());
}

Result<std::uint32_t> parse_count(std::string_view text, std::uint32_t least, std::uint32_t most) {
  const auto count = parse_integer<std::uint32_t>(trim(text));
  if (count && *count >= least && *count <= most) return *count;
  return fail(
      {.cause = fmt::format("'{}' is not a whole number from {} to {}", text, least, most)});
}

}  // namespace muster
