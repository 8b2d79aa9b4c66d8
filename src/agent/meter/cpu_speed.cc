#include "agent/meter/cpu_speed.h"

#include <fmt/core.h>

#include "os/files.h"
#include "os/process_table.h"
#include "os/system_root.h"

namespace muster::agent {
namespace {

std::uint64_t number_of_cpu(std::uint32_t cpu, std::string_view file) {
  static const std::string kFolder = os::system_root() + "/sys/devices/system/cpu";
  return os::count_in(os::read_or_empty(fmt::format("{}/cpu{}/{}", kFolder, cpu, file)), "");
}

}  // namespace

std::map<std::uint32_t, SpeedWatch::Counts> SpeedWatch::read_counts() {
  constexpr std::size_t kStolenColumn = 8;  // The columns after it repeat earlier ones.
  std::map<std::uint32_t, Counts> all;
  const std::string text = os::read_or_empty("/proc/stat");
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with("cpu")) continue;
    const auto columns = words(line);
    const auto cpu = parse_integer<std::uint32_t>(columns[0].substr(3));
    if (!cpu || columns.size() <= kStolenColumn) continue;
    Counts& counts = all[*cpu];
    for (const std::string_view column : std::span(columns).subspan(1, kStolenColumn)) {
      counts.stolen_ticks = parse_integer<std::uint64_t>(column).value_or(0);
      counts.ticks += counts.stolen_ticks;
    }
    counts.throttlings = number_of_cpu(*cpu, "thermal_throttle/core_throttle_count") +
                         number_of_cpu(*cpu, "thermal_throttle/package_throttle_count");
  }
  return all;
}

verdict::CpuSpeed SpeedWatch::finish(const resource::CpuSet& busy) const {
  verdict::CpuSpeed speed;
  Counts sum;
  for (const auto& [cpu, after] : read_counts()) {
    if (!resource::has(busy, cpu) || !before_.contains(cpu)) continue;
    const Counts& before = before_.at(cpu);
    sum.ticks += after.ticks - before.ticks;
    sum.stolen_ticks += after.stolen_ticks - before.stolen_ticks;
    speed.throttlings += after.throttlings - before.throttlings;
    speed.khz += number_of_cpu(cpu, "cpufreq/scaling_cur_freq") / busy.size();
    speed.capped_khz += number_of_cpu(cpu, "cpufreq/scaling_max_freq") / busy.size();
    speed.full_khz += number_of_cpu(cpu, "cpufreq/cpuinfo_max_freq") / busy.size();
  }
  if (sum.ticks != 0)
    speed.stolen = static_cast<double>(sum.stolen_ticks) / static_cast<double>(sum.ticks);
  return speed;
}

}  // namespace muster::agent
