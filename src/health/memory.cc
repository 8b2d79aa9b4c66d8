// Memory: its errors, its size, and what is using it up.
#include <fmt/core.h>

#include "base/host_list.h"
#include "health/checks.h"

namespace muster::health {
namespace {

/// Decayed counts are kept in thousandths.
constexpr std::int64_t kWhole = 1000;
constexpr std::int64_t kNobody = 65534;

/// A memory module, or the errors that a memory controller could not assign to one.
struct Module {
  std::string name;
  std::int64_t corrected = 0;
  std::int64_t uncorrected = 0;
  Duration counted_for{};
};

/// Says whether every counter could be read.
bool read_modules(const System& system, const std::string& controller,
                  std::vector<Module>& modules) {
  const auto corrected = system.count(controller + "/ce_count");
  const auto uncorrected = system.count(controller + "/ue_count");
  bool is_whole = corrected && uncorrected;
  Module rest{fmt::format("a module of {}", base_name(controller)), corrected.value_or(0),
              uncorrected.value_or(0),
              std::chrono::seconds(system.count(controller + "/seconds_since_reset").value_or(0))};
  for (const char* kind : {"dimm", "rank"}) {
    for (const std::string& folder : system.find(controller, kind)) {
      const auto own = system.count(folder + "/dimm_ce_count");
      const auto fatal = system.count(folder + "/dimm_ue_count");
      // Old kernels count only by controller.
      is_whole = is_whole && (own || !system.has(folder + "/dimm_ce_count")) &&
                 (fatal || !system.has(folder + "/dimm_ue_count"));
      std::string name = system.line(folder + "/dimm_label");
      if (name.empty()) name = fmt::format("{} {}", base_name(controller), base_name(folder));
      // The ranks of one module may share its label.
      auto module = std::ranges::find(modules, name, &Module::name);
      if (module == modules.end()) module = modules.insert(module, {name, 0, 0, rest.counted_for});
      module->corrected += own.value_or(0);
      module->uncorrected += fatal.value_or(0);
      rest.corrected = std::max<std::int64_t>(rest.corrected - own.value_or(0), 0);
      rest.uncorrected = std::max<std::int64_t>(rest.uncorrected - fatal.value_or(0), 0);
    }
  }
  modules.push_back(rest);
  return is_whole;
}

/// How far a counter has risen. One that has fallen was reset.
std::int64_t rise(CheckState& memory, const std::string& key, std::int64_t count) {
  if (count == 0) memory.this_boot.erase(key);
  if (count == 0) return 0;
  const std::int64_t before = std::exchange(memory.this_boot[key], count);
  return count >= before ? count - before : count;
}

void note_uncorrected(CheckContext& context, const Module& module) {
  const auto records = kernel_records(context.system, " UE ");
  const bool is_logged = !records.empty() && records.back().text.starts_with("EDAC");
  context.memory.faults["uncorrected " + module.name] =
      (is_logged ? records.back().at : context.system.now()).since_epoch.count();
  context.memory.faults["is exact"] = is_logged ? 1 : 0;
}

/// Gives the errors of about the last day, in thousandths.
std::int64_t note_corrected(CheckContext& context, const Module& module, bool is_first_run) {
  CheckState::Numbers& faults = context.memory.faults;
  const std::int64_t fresh = rise(context.memory, "corrected " + module.name, module.corrected);
  const std::string rate = "rate " + module.name;
  if (fresh == 0 && !faults.contains(rate)) return 0;
  const std::string when = "when " + module.name;
  const Instant now = context.system.now();
  std::int64_t level = decayed(faults[rate], now - Instant{Duration(faults[when])}, 24h);
  if (fresh == 0) return level;
  // What was counted before we first looked is spread over all of that time.
  level +=
      fresh * kWhole / (is_first_run ? std::max<std::int64_t>(module.counted_for / 24h, 1) : 1);
  context.memory.lasting["corrected"] += fresh;
  faults[when] = now.since_epoch.count();
  return faults[rate] = level;
}

struct Resident {
  std::string pid;
  std::string name;
  std::int64_t user = 0;
  std::int64_t kib = 0;
  bool is_running = false;

  std::string text() const { return fmt::format("{} (process {}, user {})", name, pid, user); }
};

std::vector<Resident> residents(const System& system) {
  std::vector<Resident> all;
  for (const std::string& pid : system.list("/proc")) {
    if (!parse_integer<int>(pid)) continue;
    const std::string status = system.read(fmt::format("/proc/{}/status", pid)).value_or("");
    all.push_back({pid, last_line(cut(cut(status, '\n').first, ':').second),
                   field_of(status, "Uid:").value_or(0), field_of(status, "VmRSS:").value_or(0),
                   contains(status, "\nState:\tR")});
  }
  return all;
}

std::string format_kib(std::int64_t kib) {
  return format_bytes(static_cast<std::uint64_t>(kib) * kKiB);
}

/// The percentage of the last minute in which every task waited for memory. 0 if it is not counted.
double stalled_share(const System& system) {
  const std::string pressure = system.read("/proc/pressure/memory").value_or("");
  for (const std::string_view line : split(pressure, '\n')) {
    const auto fields = words(line);
    if (fields.size() > 2 && fields[0] == "full")
      return parse_real(cut(fields[2], '=').second).value_or(0);
  }
  return 0;
}

}  // namespace

std::optional<Reading> check_memory_errors(CheckContext& context) {
  const Strings controllers = context.system.find("/sys/devices/system/edac/mc", "mc");
  if (controllers.empty()) return std::nullopt;
  std::vector<Module> modules;
  for (const std::string& controller : controllers) {
    // A counter that was taken for 0 would seem to leap when it could be read again.
    if (!read_modules(context.system, controller, modules))
      return unknown(fmt::format("the counters in {} cannot be read", controller));
  }

  CheckState& memory = context.memory;
  const bool is_first_run = memory.this_boot.emplace("has looked", 1).second;
  const std::int64_t limit = kWhole * context.settings.corrected_per_day;
  Strings faults;
  for (const Module& module : modules) {
    if (rise(memory, "uncorrected " + module.name, module.uncorrected) > 0)
      note_uncorrected(context, module);
    const std::int64_t level = note_corrected(context, module, is_first_run);
    const std::string key = "is high " + module.name;
    if (level > limit) memory.faults[key] = 1;
    if (level <= limit / 2) memory.faults.erase(key);
    if (memory.faults.contains(key))
      faults.push_back(
          fmt::format("{} has {} corrected errors a day", module.name, level / kWhole));
  }
  std::optional<Clue> clue;
  for (const auto& [key, when] : memory.faults) {
    const auto [kind, module] = cut(key, ' ');
    if (kind != "uncorrected") continue;
    faults.push_back(fmt::format("an uncorrectable error in {}", module));
    if (clue && clue->at.since_epoch.count() >= when) continue;
    clue = {verdict::Cause::kNodeFailure, "logged " + faults.back(), Instant{Duration(when)}};
  }
  if (clue) clue->is_exact = memory.faults["is exact"] != 0;

  const std::int64_t total = memory.lasting["corrected"];
  Reading reading =
      faults.empty() ? ok(count_of(static_cast<std::size_t>(total), "corrected error") + " so far")
                     : failing(join(faults, "; "), Need::kDrain);
  reading.value = total;
  reading.clue = clue;
  return reading;
}

std::optional<Reading> check_memory_pressure(CheckContext& context) {
  constexpr double kMostStalled = 25;
  const auto info = context.system.read("/proc/meminfo");
  if (!info) return std::nullopt;
  const auto total = field_of(*info, "MemTotal:");
  const auto available = field_of(*info, "MemAvailable:");
  if (!total || !available) return unknown("/proc/meminfo cannot be read");
  std::string state = fmt::format("{} of {} available", format_kib(*available), format_kib(*total));
  // Jobs may fill a node: that is what it is for.
  if (context.role.runs_jobs && !context.role.is_idle) return ok(state);

  std::int64_t& is_short = context.memory.recent["is short"];
  const double stalled = stalled_share(context.system);
  const int slack = is_short != 0 ? 2 : 1;
  is_short = *available < *total / 20 * slack || stalled > kMostStalled / slack ? 1 : 0;
  if (is_short == 0) return ok(state);
  if (stalled >= 1)
    state += fmt::format(", and all tasks wait for it {:.0f}% of the time", stalled);
  const std::vector<Resident> all = residents(context.system);
  if (const auto most = std::ranges::max_element(all, {}, &Resident::kib); most != all.end())
    state += fmt::format("; {} has {}", most->text(), format_kib(most->kib));
  return warning("memory is short: " + state);
}

std::optional<Reading> check_hardware(CheckContext& context) {
  const auto online = context.system.read("/sys/devices/system/cpu/online");
  if (!online) return std::nullopt;
  const auto cpus = static_cast<std::int64_t>(expand_numbers(trim(*online)).size());
  const auto kib = field_of(context.system.read("/proc/meminfo").value_or(""), "MemTotal:");
  if (cpus == 0 || !kib) return unknown("the CPUs or the memory cannot be counted");

  std::int64_t& most_cpus = context.memory.faults["most CPUs"];
  std::int64_t& most_kib = context.memory.faults["most KiB"];
  most_cpus = std::max(most_cpus, cpus);
  most_kib = std::max(most_kib, *kib);
  Strings lost;
  if (cpus < most_cpus) lost.push_back(fmt::format("{} of its {} CPUs", cpus, most_cpus));
  // What a kernel keeps for itself differs a little from release to release.
  if (*kib < most_kib - most_kib / 40)
    lost.push_back(fmt::format("{} of its {} of memory", format_kib(*kib), format_kib(most_kib)));
  if (!lost.empty()) return failing("it has only " + join(lost, " and "), Need::kDrain);
  return ok(
      fmt::format("{} and {}", count_of(static_cast<std::size_t>(cpus), "CPU"), format_kib(*kib)));
}

/// This check only reports, since on a node that users can log in to the processes may be wanted.
std::optional<Reading> check_leftovers(CheckContext& context) {
  const std::string info = context.system.read("/proc/meminfo").value_or("");
  const auto total = field_of(info, "MemTotal:");
  const auto shared = field_of(info, "Shmem:");
  if (!context.role.runs_jobs || !total || !shared) return std::nullopt;
  CheckState::Numbers& recent = context.memory.recent;
  const CheckState::Numbers before = recent;
  std::erase_if(recent, [](const auto& entry) { return entry.first.starts_with("busy "); });
  if (!context.role.is_idle) return ok("looked for only while no job runs");

  Strings found;
  for (const Resident& one : residents(context.system)) {
    if (!one.is_running || one.user < kFirstOrdinaryId || one.user == kNobody) continue;
    recent["busy " + one.pid] = 1;
    if (before.contains("busy " + one.pid) && found.size() < 3)
      found.push_back(one.text() + " keeps running");
  }
  if (*shared > *total / 10) found.push_back(format_kib(*shared) + " of shared memory is in use");
  return found.empty() ? ok("none") : warning("with no job here, " + join(found, "; "));
}

}  // namespace muster::health
