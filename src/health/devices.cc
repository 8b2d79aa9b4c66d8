// Disks, InfiniBand and power supplies.
#include <fmt/core.h>

#include "health/checks.h"

namespace muster::health {
namespace {

/// How often a link has gone down is counted in thousandths, and the count decays by the hour.
constexpr std::int64_t kFall = 1000;

/// Gathers what is wrong with the several things that one check looks at.
struct DeviceSummary {
  std::size_t count = 0;
  Strings faults;
  Strings doubts;

  std::optional<Reading> reading(std::string_view noun, Need need) const {
    if (!faults.empty()) return failing(join(faults, "; "), need);
    if (!doubts.empty()) return unknown(join(doubts, ", ") + " cannot be read");
    return count == 0 ? std::nullopt : std::optional(ok(count_of(count, noun) + " in order"));
  }
};

/// From "mirror 2 253:1 253:2 40/40 1 AD 1 core" or "raid raid1 2 AD 80/80 idle 0".
void read_device_mapper(std::string_view status, DeviceSummary& summary) {
  for (const std::string_view line : split(status, '\n')) {
    const auto fields = words(line);
    if (fields.size() < 7 || (fields[3] != "mirror" && fields[3] != "raid")) continue;
    const std::string name = printable(cut(fields[0], ':').first);
    const std::size_t at =
        fields[3] == "raid" ? 6
                            : 7 + std::size_t{parse_integer<std::uint8_t>(fields[4]).value_or(0)};
    ++summary.count;
    if (at >= fields.size() || fields[at].find_first_not_of("AaDSRFU-") != std::string::npos) {
      summary.doubts.push_back(name);
    } else if (fields[at].find_first_of("DSRF") != std::string::npos) {
      summary.faults.push_back(fmt::format("{} has a failed leg ({})", name, fields[at]));
    }
  }
}

/// Gives what is wrong. A port that has never been up has no cable.
std::optional<std::string> read_port(CheckContext& context, const std::string& port,
                                     const std::string& name, DeviceSummary& summary) {
  const System& system = context.system;
  const std::string state = system.line(port + "/state");
  const auto code = parse_integer<int>(cut(state, ':').first);
  const auto rate = parse_real(cut(system.line(port + "/rate"), ' ').first);
  const bool is_active = code == 4;
  CheckState::Numbers& faults = context.memory.faults;
  if (!code || (is_active && !(rate > 0 && rate < 1e6))) {
    summary.doubts.push_back(name);
    return std::nullopt;
  }
  if (!is_active && !faults.contains("rate " + name)) return std::nullopt;
  ++summary.count;
  if (!is_active) {
    return fmt::format("{} is {} ({})", name, lower_case(trim(cut(state, ':').second)),
                       trim(cut(system.line(port + "/phys_state"), ':').second));
  }
  const auto megabits = static_cast<std::int64_t>(1000 * *rate);
  std::int64_t& best = faults["rate " + name];
  best = std::max(best, megabits);
  if (megabits < best)
    return fmt::format("{} runs at {} of its {} Gb/s", name, *rate,
                       static_cast<double>(best) / 1000);

  const auto falls = system.count(port + "/counters/link_downed");
  if (!falls) return std::nullopt;
  CheckState::Numbers& recent = context.memory.recent;
  const std::int64_t before = recent.emplace("falls " + name, *falls).first->second;
  recent["falls " + name] = *falls;
  const std::int64_t now = system.uptime().count();
  std::int64_t& level = recent["level " + name];
  std::int64_t& when = recent["when " + name];
  if (*falls > before) {
    level = decayed(level, Duration(now - when), 1h) + kFall * (*falls - before);
    when = now;
  }
  // A link fails once it has gone down three times in about an hour, until it is steady for a
  // while.
  if (level <= 2 * kFall || decayed(level, Duration(now - when), 1h) < kFall) return std::nullopt;
  return name + " keeps going down";
}

}  // namespace

std::optional<Reading> check_raid(CheckContext& context) {
  const System& system = context.system;
  DeviceSummary summary;
  for (const std::string& array : system.find("/sys/block", "md")) {
    if (!system.has(array + "/md/degraded")) continue;  // RAID 0 has nothing to lose.
    const std::string name(base_name(array));
    const auto missing = system.count(array + "/md/degraded");
    ++summary.count;
    if (!missing) summary.doubts.push_back(name);
    if (missing > 0) {
      summary.faults.push_back(fmt::format("{} is degraded: it lacks {}", name,
                                           count_of(static_cast<std::size_t>(*missing), "disk")));
    }
  }
  const bool may_have_mirrors =
      system.has("/sys/module/dm_mirror") || system.has("/sys/module/dm_raid");
  if (may_have_mirrors && system.is_root() && !system.find("/sys/block", "dm-").empty()) {
    const auto output = system.run({"dmsetup", "status", "--noflush"});
    if (output && !output->status.ok()) summary.doubts.emplace_back("the device mapper");
    if (output && output->status.ok()) read_device_mapper(output->text, summary);
  }
  return summary.reading("array", Need::kNothing);
}

std::optional<Reading> check_disks(CheckContext& context) {
  // The bits of smartctl's exit status.
  constexpr int kNotAsked = 0b111;
  constexpr int kFailing = 0b11000;
  if (!context.system.is_root()) return std::nullopt;
  DeviceSummary summary;
  for (const std::string& name : context.system.list("/sys/block")) {
    if (!name.starts_with("sd") && !name.starts_with("nvme")) continue;
    const auto output = context.system.run({"smartctl", "-H", "-n", "standby,0", "/dev/" + name});
    if (!output) return std::nullopt;
    if ((output->status.code & kFailing) != 0) {
      summary.faults.push_back(fmt::format("SMART says that {} is failing", name));
    } else if ((output->status.code & kNotAsked) == 0) {
      ++summary.count;
    }
  }
  return summary.reading("disk", Need::kNothing);
}

std::optional<Reading> check_infiniband(CheckContext& context) {
  DeviceSummary summary;
  Strings seen;
  for (const std::string& adapter : context.system.find("/sys/class/infiniband")) {
    for (const std::string& port : context.system.find(adapter + "/ports")) {
      if (context.system.line(port + "/link_layer") == "Ethernet") continue;
      seen.push_back(fmt::format("{} port {}", base_name(adapter), base_name(port)));
      if (auto fault = read_port(context, port, seen.back(), summary))
        summary.faults.push_back(*fault);
    }
  }
  for (const auto& [key, rate] : context.memory.faults) {
    const std::string name(cut(key, ' ').second);
    if (std::ranges::count(seen, name) == 0) summary.faults.push_back(name + " has gone");
  }
  auto reading = summary.reading("link", Need::kDrain);
  const Instant since = context.since(!summary.faults.empty());
  if (!summary.faults.empty()) {
    reading->clue = {verdict::Cause::kFabric, "found that " + summary.faults.front(), since};
  }
  return reading;
}

std::optional<Reading> check_power_supplies(CheckContext& context) {
  if (!context.system.is_root() || !context.system.has("/dev/ipmi0")) return std::nullopt;
  const auto output = context.system.run({"ipmitool", "sdr", "type", "Power Supply"});
  if (!output) return std::nullopt;
  if (!output->status.ok()) return unknown("ipmitool failed: " + last_line(output->text));
  DeviceSummary summary;
  // "PS2 Status | C9h | ok | 10.2 | Presence detected, Power Supply AC lost": even that is "ok".
  for (const std::string_view line : split(output->text, '\n')) {
    const auto fields = split(line, '|');
    if (fields.size() != 5 || trim(fields[2]) == "ns") continue;
    ++summary.count;
    std::string said;
    for (const std::string_view part : split(fields[4], ',')) {
      if (!contains(lower_case(part), "deasserted")) said += lower_case(part) + ",";
    }
    const auto is_said = [&](const char* word) { return contains(said, word); };
    if (trim(fields[2]) == "cr" || trim(fields[2]) == "nr" ||
        std::ranges::any_of(
            std::array{"fail", "lost", "out-of-range", "error", "degraded", "non-redundant"},
            is_said)) {
      summary.faults.push_back(fmt::format("{}: {}", last_line(fields[0]), last_line(fields[4])));
    }
  }
  return summary.reading("sensor", Need::kNothing);
}

}  // namespace muster::health
