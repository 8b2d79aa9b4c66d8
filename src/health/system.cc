#include "health/system.h"

#include <fmt/core.h>

#include <cmath>

#include "os/process_table.h"

namespace muster::health {
namespace {

/// Beyond any real counter, and small enough to do sums with.
constexpr std::int64_t kLargestCount = std::int64_t{1} << 44;

std::optional<std::int64_t> parse_counter(std::string_view text) {
  const auto value = parse_integer<std::int64_t>(text);
  return value >= 0 && value <= kLargestCount ? value : std::nullopt;
}

}  // namespace

std::optional<std::int64_t> System::count(const std::string& path) const {
  return parse_counter(trim(read(path).value_or("")));
}

std::string System::line(const std::string& path) const {
  return last_line(cut(read(path).value_or(""), '\n').first);
}

Strings System::find(const std::string& folder, std::string_view prefix) const {
  Strings paths;
  for (const std::string& name : list(folder)) {
    if (name.starts_with(prefix)) paths.push_back(fmt::format("{}/{}", folder, name));
  }
  return paths;
}

Instant CheckContext::since(bool is_found) {
  if (!is_found) memory.this_boot.erase("since");
  if (!is_found) return system.now();
  return {
      Duration(memory.this_boot.emplace("since", system.now().since_epoch.count()).first->second)};
}

std::vector<KernelRecord> kernel_records(const System& system, std::string_view part) {
  constexpr int kFirstUserPriority = 8;
  const std::string log = system.read("/dev/kmsg").value_or("");
  const Instant boot = system.now() + -system.uptime();
  std::vector<KernelRecord> records;
  for (const std::string_view line : split(log, '\n')) {
    const auto [head, text] = cut(line, ';');
    if (!contains(text, part)) continue;
    const auto fields = split(head, ',');
    if (fields.size() < 3 || parse_counter(fields[0]) >= kFirstUserPriority) continue;
    const auto serial = parse_counter(fields[1]);
    const auto microseconds = parse_integer<std::int64_t>(fields[2]);
    if (serial && microseconds >= 0)
      records.push_back({*serial, boot + Duration(*microseconds / 1000), std::string(text)});
  }
  return records;
}

std::string limits_conf_of(const System& system) {
  std::string text = system.read("/etc/security/limits.conf").value_or("");
  for (const std::string& path : system.find("/etc/security/limits.d")) {
    if (path.ends_with(".conf")) text += "\n" + system.read(path).value_or("");
  }
  return text;
}

std::optional<std::int64_t> field_of(std::string_view text, std::string_view key) {
  return parse_counter(os::word_after(text, key));
}

std::string last_line(std::string_view text) {
  constexpr std::size_t kMostBytes = 200;
  return printable(trim(split(trim(text), '\n').back()).substr(0, kMostBytes));
}

std::int64_t decayed(std::int64_t count, Duration passed, Duration period) {
  const double periods = std::chrono::duration<double>(std::max(passed, 0ms)) / period;
  return static_cast<std::int64_t>(static_cast<double>(count) * std::exp(-periods));
}

}  // namespace muster::health
