// Heat, and the slowness that it brings.
#include <fmt/core.h>

#include <array>

#include "base/ids.h"
#include "health/checks.h"

namespace muster::health {
namespace {

constexpr std::int64_t kDegree = 1000;
constexpr Duration kConfirmAfter = 3s;

/// Broken sensors say things like -273, 0 or 255.
bool is_plausible(std::optional<std::int64_t> millidegrees) {
  return millidegrees > 0 && millidegrees < 150 * kDegree;
}

std::string degrees(std::int64_t millidegrees) {
  return fmt::format("{:.1f} C", static_cast<double>(millidegrees) / kDegree);
}

/// An input with nothing wired to it can read anything, and often reads over 100 degrees. So a
/// sensor that is not inside a chip counts only once it has read cool, and `muster resume` puts it
/// back in doubt.
bool is_trusted(CheckContext& context, const std::string& chip, std::string_view sensor,
                bool is_cool) {
  if (std::ranges::count(words("coretemp k10temp zenpower amdgpu nvme"), chip) != 0) return true;
  const std::string key = fmt::format("was cool {} {}", chip, sensor);
  if (is_cool) context.memory.faults[key] = 1;
  return context.memory.faults.contains(key);
}

constexpr std::array kHeatSteps{Need::kNothing, Need::kHold, Need::kSlow, Need::kFreeze,
                                Need::kPowerOff};

/// `marks` are the temperatures at which kHeatSteps begin, from kHold on. A step is entered once
/// two readings agree, and left two degrees below its mark.
Need need_for_heat(CheckContext& context, std::int64_t level,
                   const std::vector<std::int64_t>& marks) {
  std::int64_t& taken = context.memory.recent["steps"];
  std::int64_t reached = 0;
  for (const std::int64_t mark : marks) {
    if (level >= mark - (reached < taken ? 2 * kDegree : 0)) ++reached;
  }
  // With no earlier reading, as at boot, the first one is trusted only enough to hold new jobs.
  const std::int64_t before = context.memory.recent.emplace("reached", 1).first->second;
  context.memory.recent["reached"] = reached;
  taken = std::min(reached, std::max(before, taken));
  if (taken < reached) context.again_in = kConfirmAfter;
  return kHeatSteps.at(static_cast<std::size_t>(taken));
}

}  // namespace

std::optional<Reading> check_temperature(CheckContext& context) {
  const System& system = context.system;
  const std::vector<std::int64_t> marks{-5 * kDegree, -3 * kDegree, 0};
  std::optional<std::int64_t> hottest;
  std::optional<std::int64_t> excess;  // Of the sensor that is nearest to its limit.
  std::string nearest;
  std::int64_t sensors = 0;
  std::int64_t readable = 0;
  for (const std::string& chip : system.find("/sys/class/hwmon", "hwmon")) {
    const std::string name = system.line(chip + "/name");
    for (const std::string& input : system.find(chip, "temp")) {
      if (!input.ends_with("_input")) continue;
      const std::string stem = input.substr(0, input.rfind('_'));
      if (system.count(stem + "_fault") == 1 || system.count(stem + "_enable") == 0) continue;
      const auto value = system.count(input);
      ++sensors;
      if (!is_plausible(value)) continue;
      ++readable;
      const auto limit = system.count(stem + "_crit");
      const bool has_limit = is_plausible(limit) && *limit >= 40 * kDegree;
      const bool is_cool = *value < (has_limit ? *limit + marks.front() : 100 * kDegree);
      if (!is_trusted(context, name, base_name(stem), is_cool)) continue;
      hottest = std::max(hottest, value);
      if (!has_limit || excess >= *value - *limit) continue;
      excess = *value - *limit;
      const std::string label = system.line(stem + "_label");
      nearest =
          fmt::format("{} {} is at {}, and its limit is {}", name,
                      label.empty() ? base_name(stem) : label, degrees(*value), degrees(*limit));
    }
  }
  if (sensors == 0) return std::nullopt;
  CheckState::Numbers& recent = context.memory.recent;
  // The one that has fallen silent may be the one that was hot.
  if (readable == 0 || (recent["steps"] != 0 && readable < recent["readable"]))
    return unknown(readable == 0 ? "no sensor can be read" : "a sensor has fallen silent");
  recent["readable"] = readable;
  const Need need = need_for_heat(context, excess.value_or(-100 * kDegree), marks);
  if (!hottest) return ok("none of its sensors seems to be connected");
  Reading reading =
      need == Need::kNothing ? ok(degrees(*hottest) + " at most") : failing(nearest, need);
  reading.value = hottest;
  return reading;
}

std::optional<Reading> check_room(CheckContext& context) {
  const RoomSettings& room = context.settings.room;
  std::optional<std::int64_t> value;
  if (room.command.empty()) {
    value = context.system.count(room.file);
  } else if (const auto output = context.system.run(room.command); output && output->status.ok()) {
    const auto real = parse_real(cut(last_line(output->text), ' ').first);
    if (real > 0 && real < 1000) value = static_cast<std::int64_t>(*real * kDegree);
  }
  // A 1-Wire sensor says 85 when it has just been reset.
  if (!is_plausible(value) || *value > 80 * kDegree)
    return unknown("the room's sensor cannot be read");
  std::vector<std::int64_t> marks;
  marks.reserve(room.steps.size());
  for (const std::uint32_t step : room.steps) marks.push_back(step * kDegree);
  Need need = need_for_heat(context, *value, marks);
  // A sensor that has never read less may be a CPU's, or give Fahrenheit.
  if (*value < marks.back()) context.memory.this_boot["was cooler"] = 1;
  if (!context.memory.this_boot.contains("was cooler")) need = std::min(need, Need::kFreeze);
  const std::string state = "the room is at " + degrees(*value);
  Reading reading = need == Need::kNothing ? ok(state) : failing(state, need);
  reading.value = value;
  return reading;
}

std::optional<Reading> check_cpu_cap(CheckContext& context) {
  const System& system = context.system;
  CheckState::Numbers& uncapped = context.memory.this_boot;
  context.memory.recent.erase("was present");
  const bool is_slowed = context.role.is_slowed.value_or(!uncapped.empty());
  if (!context.role.may_repair || (!is_slowed && uncapped.empty())) return std::nullopt;
  // All are noted before any is changed, since CPUs may share a policy.
  for (const std::string& cpu : system.find("/sys/devices/system/cpu", "cpu")) {
    const auto kilohertz = system.count(cpu + "/cpufreq/scaling_max_freq");
    if (kilohertz && is_slowed) uncapped.emplace(cpu + "/cpufreq", *kilohertz);
  }
  if (uncapped.empty())
    return failing("the CPUs cannot be capped, for want of cpufreq", Need::kNothing);

  std::size_t stubborn = 0;
  for (const auto& [folder, usual] : uncapped) {
    const std::int64_t half =
        std::max(system.count(folder + "/cpuinfo_max_freq").value_or(usual) / 2,
                 system.count(folder + "/cpuinfo_min_freq").value_or(0));
    const std::int64_t wanted = is_slowed ? std::min(half, usual) : usual;
    const std::string file = folder + "/scaling_max_freq";
    if (system.count(file) != wanted) system.write(file, std::to_string(wanted));
    // A driver takes the nearest frequency that it has.
    if (std::abs(system.count(file).value_or(0) - wanted) > wanted / 8) ++stubborn;
  }
  std::int64_t& tries = context.memory.recent["tries"];
  tries = stubborn == 0 ? 0 : tries + 1;
  // The kernel applies a new limit a moment after the write.
  if (tries == 1) {
    context.again_in = 1s;
    return Reading{.status = Status::kPending, .message = "it is being changed"};
  }
  if (tries > 1) {
    return failing(fmt::format("the cap did not {} {}", is_slowed ? "take on" : "come off",
                               count_of(stubborn, "CPU")),
                   Need::kNothing);
  }
  if (!is_slowed) uncapped.clear();
  return ok(is_slowed ? "the CPUs are capped" : "the cap is off");
}

std::optional<Reading> check_throttling(CheckContext& context) {
  constexpr std::int64_t kLooksInARow = 3;
  const auto file_of = [](const std::string& cpu) {
    return cpu + "/thermal_throttle/core_throttle_count";
  };
  if (!context.system.has(file_of("/sys/devices/system/cpu/cpu0"))) return std::nullopt;
  std::optional<std::int64_t> total;
  for (const std::string& cpu : context.system.find("/sys/devices/system/cpu", "cpu")) {
    if (const auto count = context.system.count(file_of(cpu))) total = total.value_or(0) + *count;
  }
  if (!total) return unknown("the counters of throttling cannot be read");
  CheckState::Numbers& recent = context.memory.recent;
  const bool has_risen = *total > recent.emplace("total", *total).first->second;
  recent["total"] = *total;
  std::int64_t& score = recent["score"];
  score = std::clamp<std::int64_t>(score + (has_risen ? 1 : -1), 0, kLooksInARow);
  if (score == kLooksInARow || score == 0) recent["is throttled"] = score;
  if (recent["is throttled"] == 0) return ok("the CPUs are not throttled");
  return warning("the CPUs keep throttling themselves for heat");
}

/// Only a controller, which sees the other nodes, can say whether the score is low.
std::optional<Reading> check_speed(CheckContext& context) {
  if (!context.role.runs_jobs) return std::nullopt;
  const std::string info = context.system.read("/proc/cpuinfo").value_or("");
  std::string model;
  for (const std::string_view line : split(info, '\n')) {
    if (model.empty() && (line.starts_with("model name") || line.starts_with("CPU part")))
      model = last_line(cut(line, ':').second);
  }
  if (model.empty()) return std::nullopt;
  CheckState::Numbers& recent = context.memory.recent;
  // The first run is skipped, since the node is being admitted and is busy with its other checks.
  if (recent["looks"]++ > 0 && context.role.is_idle && context.role.is_slowed != true)
    recent["earlier"] = std::exchange(recent["latest"], context.system.speed());
  Reading reading = ok(model);
  // The better of two scores counts, so that one disturbed benchmark condemns no node.
  if (recent["earlier"] > 0) reading.value = std::max(recent["earlier"], recent["latest"]);
  return reading;
}

}  // namespace muster::health
