// How fast file systems fill.
#include <fmt/core.h>

#include <cmath>

#include "health/checks.h"

namespace muster::health {
namespace {

constexpr Duration kShortestInterval = 200ms;
/// The kernel keeps written data in its cache for up to so many seconds.
constexpr double kWritebackSeconds = 40;

enum Fullness : std::int64_t { kRoomy, kWarned, kHeld, kFrozen };

/// Each level is left only well above the mark at which it was entered.
Fullness fullness(double free, double warn, double hold, double freeze, std::int64_t before) {
  if (freeze > 0 && free < (before >= kFrozen ? hold : freeze)) return kFrozen;
  if (free < (before >= kHeld ? 1.25 : 1) * hold) return kHeld;
  return free < (before >= kWarned ? 1.1 : 1) * warn ? kWarned : kRoomy;
}

/// What is being used up in a second, smoothed over about a minute.
double usage_rate(CheckContext& context, const std::string& what, std::uint64_t free) {
  CheckState::Numbers& recent = context.memory.recent;
  const bool is_first = !recent.contains(what + " free");
  const auto level = static_cast<std::int64_t>(std::min<std::uint64_t>(free, INT64_MAX));
  const std::int64_t used = std::exchange(recent[what + " free"], level) - level;
  const std::int64_t now = context.system.uptime().count();
  const auto passed = in_seconds(Duration(now - std::exchange(recent[what + " seen"], now)));
  std::int64_t& rate = recent[what + " rate"];
  if (!is_first && passed > 0) {
    const double latest = std::clamp(static_cast<double>(used) / passed, 0.0, 1e15);
    const double kept = rate == 0 ? 0 : std::exp(-passed / 60);
    rate = static_cast<std::int64_t>(kept * static_cast<double>(rate) + (1 - kept) * latest);
  }
  return static_cast<double>(rate);
}

std::string time_left(std::uint64_t free, double rate) {
  constexpr double kMostSeconds = 30 * 24 * 3600;
  const double seconds = rate > 0 ? static_cast<double>(free) / rate : kMostSeconds;
  if (seconds >= kMostSeconds || free == 0) return "";
  const double unit = seconds > 600 ? 60 : 1;
  const auto rounded = static_cast<std::int64_t>(std::ceil(seconds / unit) * unit);
  return ", and at this rate is full in " + format_duration(std::chrono::seconds(rounded));
}

/// What this host has written to a network file system, and the server has yet to count.
struct Unsent {
  std::uint64_t dirty_bytes = 0;
  std::uint64_t writeback_bytes = 0;
};

std::optional<Unsent> unsent_to(const System& system, const Mounted& mount) {
  if (!mount.is_network()) return std::nullopt;
  const auto stats = system.read(fmt::format("{}/{}/stats", kWritebackFolder, mount.device));
  if (!stats) return std::nullopt;
  const auto bytes = [&](std::string_view key) {
    return static_cast<std::uint64_t>(field_of(*stats, key).value_or(0)) * kKiB;
  };
  return Unsent{bytes("BdiReclaimable:"), bytes("BdiWriteback:")};
}

}  // namespace

std::optional<Reading> check_space(CheckContext& context, const Mounted& mount, const Marks& marks,
                                   DiskUse use) {
  const std::string& path = mount.path;
  // It is read first, so that what is sent meanwhile counts twice rather than not at all.
  const std::optional<Unsent> unsent = unsent_to(context.system, mount);
  const auto found = context.system.space(path);
  if (!found && (use == DiskUse::kShared || use == DiskUse::kDiscovered))
    return failing(found.error().cause, Need::kHold);
  if (!found) return unknown(found.error().cause);
  if (!*found || (*found)->bytes == 0) return ok("it answers, and gives no size");
  Space space = **found;
  if (unsent)
    space.free_bytes -= std::min(space.free_bytes, unsent->dirty_bytes + unsent->writeback_bytes);
  // A file server shows a quota as the size of the volume.
  if (use == DiskUse::kDiscovered && std::max(space.owner, space.group) >= kFirstOrdinaryId)
    return ok("it answers, and its space is one user's or group's affair");

  const auto size = static_cast<double>(space.bytes);
  const double freeze = use == DiskUse::kNodeOwn ? 0 : marks.freeze.on(size);
  const double hold = std::max(marks.hold.on(size), 1.5 * freeze);
  // Inodes are held to the same shares.
  const double inodes_as_bytes = space.inodes == 0 ? size
                                                   : size * static_cast<double>(space.free_inodes) /
                                                         static_cast<double>(space.inodes);
  const bool lacks_inodes = inodes_as_bytes < static_cast<double>(space.free_bytes);
  const double free = std::min(inodes_as_bytes, static_cast<double>(space.free_bytes));
  std::int64_t& step = context.memory.recent["step"];
  step = fullness(free, marks.warn.on(size), hold, freeze, step);

  // One that has always been full is an archive, or does not tell the truth: it is not filling.
  CheckState::Numbers& lasting = context.memory.lasting;
  if (use == DiskUse::kDiscovered && step != kFrozen) lasting["has had room"] = 1;
  if (use == DiskUse::kDiscovered && !lasting.contains("has had room")) use = DiskUse::kWatched;

  // The check runs again soon enough to catch, at its last mark, a disk that loses that much in a
  // second.
  if (freeze > 0 && use != DiskUse::kWatched && context.role.runs_jobs) {
    double seconds = std::min(free / freeze - 1, 1e6);
    // No host can see what another has cached. So as room gets short each sends what it has, and
    // looks often enough to allow for what the others have written since they last did.
    if (unsent && seconds < 2 * kWritebackSeconds) {
      seconds /= 3;
      if (context.role.may_repair && unsent->dirty_bytes != 0 && unsent->writeback_bytes == 0)
        context.system.start_flush(path);
    }
    if (step == kFrozen) seconds = 2;
    context.again_in =
        std::max(Duration(static_cast<std::int64_t>(1000 * seconds)), kShortestInterval);
  }

  const double byte_rate = usage_rate(context, "bytes", space.free_bytes);
  const double inode_rate = usage_rate(context, "inodes", space.free_inodes);
  const std::string amount =
      lacks_inodes && step != kRoomy
          ? fmt::format("{} of {} inodes free", space.free_inodes, space.inodes)
          : fmt::format("{} of {} free", format_bytes(space.free_bytes), format_bytes(space.bytes));
  if (step == kRoomy) return ok(amount);
  const std::string state = fmt::format("{} has {}{}", path, amount,
                                        lacks_inodes ? time_left(space.free_inodes, inode_rate)
                                                     : time_left(space.free_bytes, byte_rate));
  Reading reading = step == kWarned || use == DiskUse::kWatched ? warning(state)
                    : use == DiskUse::kNodeOwn
                        ? failing(state, Need::kDrain)
                        : failing(state, step == kFrozen ? Need::kFreeze : Need::kHold);
  if (free < kMiB)
    reading.clue = {verdict::Cause::kDiskFull, "had no room in " + path, context.system.now()};
  return reading;
}

}  // namespace muster::health
