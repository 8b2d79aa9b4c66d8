#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace muster {

using Duration = std::chrono::milliseconds;
using namespace std::chrono_literals;

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;

/// No setting or request may name a longer duration.
inline constexpr Duration kTenYears = 3650 * 24h;

inline double in_seconds(Duration length) { return std::chrono::duration<double>(length).count(); }

/// Reads "90" (seconds), "500ms", "1.5m", "1h30m", "2d", "MM:SS" or "HH:MM:SS", up to ten years.
Result<Duration> parse_duration(std::string_view text);

/// The form that parse_duration reads: "500ms", "2.5s", "1h30m".
std::string format_duration(Duration duration);

/// "26:03:09", with at least so many digits of hours.
std::string format_clock(Duration length, int hour_digits = 1);

/// Reads "512M", "1.5 GB" or "2TiB", all in powers of 1024, up to an EiB and rounding up. A bare
/// number is in `usual_unit`; without one, only 0 may be bare.
std::optional<std::uint64_t> parse_bytes(std::string_view text, std::string_view usual_unit = "");

/// "512 bytes", "1.5 GiB".
std::string format_bytes(std::uint64_t bytes);

/// Reads a whole number from `least` to `most`.
Result<std::uint32_t> parse_count(std::string_view text, std::uint32_t least, std::uint32_t most);

}  // namespace muster
