#include "os/time_zones.h"

#include <fmt/core.h>

#include <cstdlib>
#include <ctime>

#include "os/files.h"

namespace muster::os {
namespace {

std::chrono::seconds offset_at(std::time_t moment) {
  std::tm parts{};
  localtime_r(&moment, &parts);
  return std::chrono::seconds(parts.tm_gmtoff);
}

/// libc reads the zone, and has no call that lists its changes. They are days apart at the least.
std::vector<TimeZone::Shift> find_shifts() {
  constexpr std::time_t kFirst = 631'152'000;
  constexpr std::time_t kLast = 4'102'444'800;
  constexpr std::time_t kStep = std::time_t{6} * 24 * 60 * 60;
  tzset();
  std::vector<TimeZone::Shift> shifts{{{}, offset_at(kFirst)}};
  for (std::time_t before = kFirst; before < kLast; before += kStep) {
    std::time_t after = before + kStep;
    if (offset_at(after) == shifts.back().offset) continue;
    for (std::time_t low = before; low + 1 < after;) {
      const std::time_t middle = low + (after - low) / 2;
      (offset_at(middle) == shifts.back().offset ? low : after) = middle;
    }
    shifts.push_back({{std::chrono::seconds(after)}, offset_at(after)});
  }
  return shifts;
}

}  // namespace

Result<TimeZone> load_time_zone(const std::string& name) {
  if (name.empty()) return TimeZone(name, find_shifts());
  if (name == "UTC") return TimeZone();

  // libc would take an unknown name for UTC.
  const char* folder = std::getenv("TZDIR");
  const std::string path = fmt::format("{}/{}", folder ? folder : "/usr/share/zoneinfo", name);
  if (contains(name, "..") || !read_file(path, kMiB).value_or("").starts_with("TZif")) {
    return fail({.cause = fmt::format("there is no time zone '{}'", name),
                 .remedy = "write it like Europe/Berlin, and see that tzdata is installed"});
  }
  const char* own = std::getenv("TZ");
  const auto before = own != nullptr ? std::optional<std::string>(own) : std::nullopt;
  setenv("TZ", (":" + path).c_str(), 1);
  TimeZone zone(name, find_shifts());
  before ? setenv("TZ", before->c_str(), 1) : unsetenv("TZ");
  tzset();
  return zone;
}

}  // namespace muster::os
