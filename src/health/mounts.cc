// Whether the file systems that a node needs are there: those that are declared, and the network
// mounts that it is known to have.
#include <fmt/core.h>

#include "health/checks.h"

namespace muster::health {
namespace {

constexpr Duration kLongestMountPause = 10min;
constexpr Duration kMountLimit = 30s;
/// For so long after a boot, a missing mount is taken to be on its way.
constexpr Duration kMountsComeWithin = 5min;

std::vector<Mounted> mounts_of(const System& system) {
  return parse_mounts(system.read("/proc/self/mountinfo").value_or(""));
}

/// Empty if all is well.
std::string trouble_with(const System& system, const MountSettings& mount) {
  const auto type_there = [&] {
    const auto mounts = mounts_of(system);
    const auto found = std::ranges::find(mounts, mount.path, &Mounted::path);
    return found == mounts.end() ? std::string() : found->type;
  };
  std::string type = type_there();
  if (type == "autofs" && system.space(mount.path)) type = type_there();
  if (type.empty() || type == "autofs") return mount.path + " is not mounted";
  if (type.starts_with(mount.type)) return "";
  return fmt::format("{} is mounted as {}, and not as {}", mount.path, printable(type), mount.type);
}

/// Tries to mount it, with pauses that double. Gives the trouble that is left.
std::string mount_again(CheckContext& context, const MountSettings& mount, std::string trouble) {
  CheckState::Numbers& recent = context.memory.recent;
  const Duration now = context.system.uptime();
  if (!context.role.may_repair || now.count() < recent["next try"]) return trouble;
  const Duration pause =
      std::min(std::max(Duration(2 * recent["pause"]), context.settings.every), kLongestMountPause);
  recent["pause"] = pause.count();
  recent["next try"] = (now + pause).count();
  const auto output = context.system.run_within({"mount", mount.path}, kMountLimit);
  trouble = trouble_with(context.system, mount);
  if (trouble.empty()) {
    context.actions.push_back(fmt::format("mounted {}, which was missing", mount.path));
    recent["pause"] = recent["next try"] = 0;
  } else if (output && !output->status.ok()) {
    trouble += fmt::format(" ({})", last_line(cut(output->text, '\n').first));
  }
  return trouble;
}

bool is_below(std::string_view path, std::string_view folder) {
  return folder != "/" && path.starts_with(folder) && path.substr(folder.size()).starts_with('/');
}

/// Not the mounts that come and go by themselves: automounted homes, snapshots, containers'
/// volumes.
bool is_lasting(const Mounted& mount, const std::vector<Mounted>& all) {
  const auto leads_to_network = [](const Mounted& one) {
    return one.is_network() || one.type == "autofs";
  };
  const auto is_above = [&](std::string_view folder) {
    return mount.path == folder || is_below(mount.path, folder);
  };
  return leads_to_network(mount) &&
         std::ranges::none_of(words("/proc /sys /run /tmp /var/lib /boot /efi"), is_above) &&
         std::ranges::none_of(all, [&](const Mounted& other) {
           return leads_to_network(other) && is_below(mount.path, other.path);
         });
}

/// A network mount that the node has, has had, or lists in /etc/fstab.
struct KnownMount {
  bool is_there = false;
  bool is_listed = false;
  bool is_mounted_at_boot = false;
};

std::map<std::string, KnownMount> known_mounts(const CheckContext& context) {
  const std::vector<Mounted> mounts = mounts_of(context.system);
  std::map<std::string, KnownMount> known;
  if (mounts.empty()) return known;
  for (const auto& [key, count] : context.memory.faults) known[std::string(cut(key, ' ').second)];
  for (const Mounted& mount : mounts) {
    if (is_lasting(mount, mounts) || known.contains(mount.path)) known[mount.path].is_there = true;
  }
  for (const Mounted& listed : parse_fstab(context.system.read("/etc/fstab").value_or(""))) {
    if (!listed.is_network()) continue;
    // Where fstab names a link, the kernel shows the place that it leads to.
    const bool is_there = std::ranges::any_of(mounts, [&](const Mounted& mount) {
      return mount.path == listed.path || (mount.is_network() && mount.source == listed.source);
    });
    known[listed.path] = {is_there, /*is_listed=*/true, !listed.has_option("noauto")};
  }
  return known;
}

}  // namespace

std::optional<Reading> check_mount(CheckContext& context, const MountSettings& mount) {
  if (mounts_of(context.system).empty()) return unknown("the table of mounts cannot be read");
  std::string trouble = trouble_with(context.system, mount);
  if (trouble.ends_with("not mounted")) trouble = mount_again(context, mount, trouble);
  if (trouble.empty()) {
    context.memory.recent["pause"] = context.memory.recent["next try"] = 0;
    return ok("mounted");
  }
  context.again_in = context.settings.every;
  return failing(trouble, Need::kHold);
}

std::optional<Reading> check_known_mounts(CheckContext& context) {
  CheckState& memory = context.memory;
  memory.recent.erase("was present");
  Strings present;
  Strings awaited;
  Strings lost;
  Strings never_seen;
  for (const auto& [path, mount] : known_mounts(context)) {
    const std::string boots = "boots " + path;  // In how many it has been seen.
    const std::string listed = "listed " + path;
    const auto forget = [&] { memory.faults.erase(boots), memory.faults.erase(listed); };
    if (context.settings.is_off(std::string(kMount), path) ||
        std::ranges::count(context.settings.mounts, path, &MountSettings::path) != 0) {
      forget();
      continue;
    }
    if (memory.faults.contains(listed) && !mount.is_listed) forget();
    if (mount.is_there) {
      if (memory.this_boot.emplace(path, 1).second || !memory.faults.contains(boots))
        ++memory.faults[boots];
      if (mount.is_listed) memory.faults[listed] = 1;
      present.push_back(path);
      continue;
    }

    const std::int64_t times_seen = memory.faults.contains(boots) ? memory.faults[boots] : 0;
    const bool has_gone = memory.this_boot.contains(path);
    if (times_seen == 0 && !mount.is_mounted_at_boot) continue;
    if (!has_gone && context.system.uptime() < kMountsComeWithin) {
      awaited.push_back(path);
    } else if (times_seen >= (mount.is_mounted_at_boot ? 1 : 2)) {
      std::string trouble = path + " is not mounted";
      // One that has gone since the boot may have been taken away on purpose.
      if (mount.is_mounted_at_boot && !has_gone && lost.empty())
        trouble = mount_again(context, {path}, trouble);
      trouble.empty() ? awaited.push_back(path) : lost.push_back(trouble);
    } else if (mount.is_mounted_at_boot) {
      never_seen.push_back(path);
    } else {
      forget();  // It was mounted once, by hand.
    }
  }

  const Instant since = context.since(!lost.empty());
  if (!awaited.empty() || !lost.empty()) context.again_in = lost.empty() ? 2s : 10s;
  if (!lost.empty()) {
    Reading reading = failing(join(lost, "; "), Need::kHold);
    reading.clue = {verdict::Cause::kFilesystem, "found that " + lost.front(), since};
    reading.message += "; if it is no longer wanted, muster resume this node";
    return reading;
  }
  if (!awaited.empty()) {
    return Reading{.status = Status::kPending,
                   .message = "waiting for " + join(awaited, ", "),
                   .need = Need::kHold};
  }
  if (!never_seen.empty())
    return warning(fmt::format("not mounted, though in /etc/fstab: {}", join(never_seen, ", ")));
  return present.empty() ? std::nullopt : std::optional(ok(join(present, ", ")));
}

}  // namespace muster::health
