#include "health/checks.h"

#include <fmt/core.h>

#include <set>

namespace muster::health {
namespace {

constexpr std::size_t kMostDiscoveredMounts = 32;
constexpr Duration kToolLimit = 1min;
constexpr Marks kSystemDiskMarks{{5 * Mark::kPercent, 2 * kGiB}, {Mark::kPercent, 256 * kMiB}, {0}};

std::vector<Check> hardware_checks(const Settings& settings) {
  const auto quick = [&](std::string_view name, auto measure) {
    return Check{.name = std::string(name), .measure = measure, .every = settings.every};
  };
  const auto seldom = [&](std::string_view name, auto measure) {
    return Check{std::string(name), "", measure, settings.seldom_every(), kToolLimit};
  };
  const auto slow = [&](std::string_view name, auto measure) {
    return Check{std::string(name), "", measure, settings.slow_every, kToolLimit};
  };
  const auto gating = [](Check check, bool explains_failures = false) {
    check.gates_admission = true;
    check.explains_failures = explains_failures;
    return check;
  };
  return {gating(quick(kMemoryErrors, check_memory_errors), true),
          gating(quick(kGpus, check_gpus), true),
          gating(quick("infiniband", check_infiniband), true),
          gating(seldom("hardware", check_hardware)),
          gating(quick(kTemperature, check_temperature)),
          quick("memory", check_memory_pressure),
          seldom("raid", check_raid),
          quick("throttling", check_throttling),
          quick(kCpuCap, check_cpu_cap),
          seldom("clock", check_clock),
          seldom("services", check_usual_services),
          slow("host-setup", check_host_setup),
          slow("leftovers", check_leftovers),
          slow("disks", check_disks),
          slow("power-supplies", check_power_supplies),
          slow(kSpeed, check_speed)};
}

bool applies(const Strings& hosts, const Role& role) {
  return hosts.empty() ? role.runs_jobs : std::ranges::count(hosts, role.name) != 0;
}

Check space_check(const Settings& settings, const Mounted& mount, const Marks& marks, DiskUse use) {
  const bool is_shared = use == DiskUse::kShared || use == DiskUse::kDiscovered;
  return {.name = std::string(kSpace),
          .subject = mount.path,
          .measure = [=](CheckContext& context) { return check_space(context, mount, marks, use); },
          .every = settings.every,
          .limit = is_shared ? settings.mount_limit : kToolLimit,
          .gates_admission = true,
          .explains_failures = true,
          .is_on_shared_disk = is_shared};
}

void add_mounts(std::vector<Check>& checks, const Settings& settings, const Role& role,
                std::vector<Mounted> mounts) {
  if (role.runs_jobs) {
    checks.push_back({.name = std::string(kMount),
                      .measure = check_known_mounts,
                      .every = settings.seldom_every(),
                      .limit = kToolLimit,
                      .gates_admission = true,
                      .explains_failures = true,
                      .holds_if_stuck = true});
  }
  std::set<std::string> devices;  // A bind mount shows the same disk again.
  for (const MountSettings& mount : settings.mounts) {
    const auto found = std::ranges::find(mounts, mount.path, &Mounted::path);
    const bool is_there = found != mounts.end() && found->type != "autofs";
    if (is_there && devices.insert(found->device).second) {
      checks.push_back(space_check(settings, *found, mount.marks,
                                   mount.is_shared ? DiskUse::kShared : DiskUse::kNodeOwn));
    }
    if (!applies(mount.hosts, role)) continue;
    checks.push_back(
        {.name = std::string(kMount),
         .subject = mount.path,
         .measure = [mount](CheckContext& context) { return check_mount(context, mount); },
         .every = settings.seldom_every(),
         .limit = kToolLimit,
         .gates_admission = true,
         .holds_if_stuck = true});
  }
  // Shallow mounts go first, so that the cap leaves out automounted homes and not /scratch.
  std::ranges::stable_sort(mounts, {},
                           [](const Mounted& one) { return std::ranges::count(one.path, '/'); });
  std::size_t discovered = 0;
  for (const Mounted& mount : mounts) {
    const bool is_system = mount.path == "/" || mount.path == "/tmp" || mount.path == "/var";
    const bool matters =
        mount.is_network() || (mount.is_local_disk() && (is_system || !role.runs_jobs));
    const bool is_snapshot = contains(mount.path, "/.snapshot") || contains(mount.path, "/.zfs/");
    if (!matters || is_snapshot || !mount.is_writable || !devices.insert(mount.device).second)
      continue;
    if (++discovered > kMostDiscoveredMounts) break;
    const DiskUse use = mount.is_network() ? DiskUse::kDiscovered
                        : is_system        ? DiskUse::kNodeOwn
                                           : DiskUse::kWatched;
    checks.push_back(
        space_check(settings, mount, is_system ? kSystemDiskMarks : settings.marks, use));
  }
}

}  // namespace

CheckResult Check::run(const System& system, const Settings& settings, const Role& role,
                       CheckState memory) const {
  CheckContext context{system, settings, role, std::move(memory)};
  std::optional<Reading> reading = measure(context);
  if (reading) {
    context.memory.recent["was present"] = 1;
  } else if (context.memory.recent.contains("was present")) {
    reading = unknown("what it looked at has gone");
  }
  if (reading) {
    reading->check = name;
    reading->subject = subject;
  }
  return {std::move(reading), std::move(context.memory), std::move(context.actions),
          context.again_in};
}

std::vector<Reading> Check::when_stuck(Instant now) const {
  const std::string within = format_duration(limit);
  if (!is_on_shared_disk) {
    return {{name, subject, Status::kUnknown, "it did not finish in " + within,
             holds_if_stuck ? Need::kHold : Need::kNothing}};
  }
  return {{name, subject, Status::kPending, "waiting for the mount"},
          {.check = std::string(kMountHang),
           .subject = subject,
           .status = Status::kFailing,
           .message = fmt::format("{} did not answer in {}", subject, within),
           .need = Need::kHold,
           .wants_reboot = true,
           .clue = Clue{verdict::Cause::kFilesystem, "got no answer from " + subject, now}}};
}

std::vector<Check> plan_checks(const Settings& settings, const Role& role,
                               std::string_view mounts) {
  std::vector<Check> checks = hardware_checks(settings);
  add_mounts(checks, settings, role, parse_mounts(mounts));
  if (std::ranges::count(settings.room.hosts, role.name) != 0)
    checks.push_back({.name = std::string(kRoom), .measure = check_room, .every = settings.every});
  for (const ServiceSettings& service : settings.services) {
    if (!applies(service.hosts, role)) continue;
    checks.push_back(
        {.name = "service",
         .subject = service.unit,
         .measure = [service](CheckContext& context) { return check_service(context, service); },
         .every = settings.every,
         .limit = kToolLimit,
         .gates_admission = true,
         .holds_if_stuck = true});
  }
  for (const SiteCheck& site : settings.checks) {
    if (!applies(site.hosts, role)) continue;
    checks.push_back(
        {.name = "check",
         .subject = site.name,
         .measure = [site](CheckContext& context) { return check_site(context, site); },
         .every = site.every.value_or(settings.every),
         .limit = site.limit,
         .gates_admission = site.need != Need::kNothing,
         .holds_if_stuck = site.need != Need::kNothing});
  }
  std::erase_if(checks, [&](const Check& one) { return settings.is_off(one.name, one.subject); });
  for (Check& check : checks) check.limit = std::min(check.limit, role.longest_check);
  return checks;
}

Strings built_in_names() {
  Strings names{std::string(kMount),
                std::string(kMountHang),
                std::string(kSpace),
                std::string(kRoom),
                "service",
                "check",
                "survivors",
                "start",
                "monitor",
                "node",
                "jobs",
                "clock-offset",
                "settings"};
  for (const Check& check : hardware_checks({})) names.push_back(check.name);
  return names;
}

}  // namespace muster::health
