#include "os/limits_conf.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "base/units.h"

namespace muster::os {
namespace {

struct LimitItem {
  std::string_view name;
  int resource = 0;
  std::uint64_t unit = 1;
};

constexpr std::array<LimitItem, 15> kLimitItems{{{"as", RLIMIT_AS, kKiB},
                                                 {"core", RLIMIT_CORE, kKiB},
                                                 {"cpu", RLIMIT_CPU, 60},
                                                 {"data", RLIMIT_DATA, kKiB},
                                                 {"fsize", RLIMIT_FSIZE, kKiB},
                                                 {"locks", RLIMIT_LOCKS},
                                                 {"memlock", RLIMIT_MEMLOCK, kKiB},
                                                 {"msgqueue", RLIMIT_MSGQUEUE},
                                                 {"nice", RLIMIT_NICE},
                                                 {"nofile", RLIMIT_NOFILE},
                                                 {"nproc", RLIMIT_NPROC},
                                                 {"rss", RLIMIT_RSS, kKiB},
                                                 {"rtprio", RLIMIT_RTPRIO},
                                                 {"sigpending", RLIMIT_SIGPENDING},
                                                 {"stack", RLIMIT_STACK, kKiB}}};

enum class Precedence : std::uint8_t { kNoMatch, kEverybody, kGroup, kUser };

/// `range` is "LOW:HIGH", "LOW:" for all from there up, or ":ID" for just one.
bool is_in_range(std::string_view range, std::uint32_t id) {
  const auto [first, second] = cut(range, ':');
  const auto low = parse_integer<std::uint32_t>(first.empty() ? second : first);
  const auto high = second.empty() ? UINT32_MAX : parse_integer<std::uint32_t>(second);
  return low && *low <= id && id <= high;
}

Precedence precedence_of(std::string_view domain, const User& user, const IsMember& is_member) {
  using enum Precedence;
  if (domain == user.name) return kUser;
  if (!domain.starts_with('@') && contains(domain, ":"))
    return is_in_range(domain, user.uid) ? kUser : kNoMatch;
  if (user.uid == 0) return kNoMatch;
  if (domain == "*") return kEverybody;
  if (!domain.starts_with('@')) return kNoMatch;
  const std::string_view group = domain.substr(1);
  // A range is of primary groups only.
  const bool matches = group.starts_with(':') ? is_member(group.substr(1))
                       : contains(group, ":") ? is_in_range(group, user.gid)
                                              : is_member(group);
  return matches ? kGroup : kNoMatch;
}

std::optional<std::uint64_t> limit_value(const LimitItem& item, std::string_view text) {
  if (item.resource == RLIMIT_NICE) {
    const auto nice = parse_integer<int>(text);
    if (!nice) return std::nullopt;
    return static_cast<std::uint64_t>(20 - std::clamp(*nice, -20, 19));
  }
  if (text == "unlimited" || text == "infinity" || text == "-1") return RLIM_INFINITY;
  const auto count = parse_integer<std::uint64_t>(text);
  if (!count) return std::nullopt;
  return *count >= RLIM_INFINITY / item.unit ? RLIM_INFINITY : *count * item.unit;
}

}  // namespace

ConfiguredLimits parse_limits_conf(std::string_view text, const User& user,
                                   const IsMember& is_member) {
  ConfiguredLimits limits;
  std::map<const void*, Precedence> set_by;
  for (const std::string_view line : split(text, '\n')) {
    const auto fields = words(cut(line, '#').first);
    if (fields.size() < 2) continue;
    const Precedence precedence = precedence_of(fields[0], user, is_member);
    if (precedence == Precedence::kNoMatch) continue;
    const std::string kind = lower_case(fields[1]);
    if (fields.size() == 2 && kind == "-" && precedence != Precedence::kEverybody) return {};
    if (fields.size() < 4 || (kind != "soft" && kind != "hard" && kind != "-")) continue;

    const auto* item = std::ranges::find(kLimitItems, lower_case(fields[2]), &LimitItem::name);
    const auto value =
        item == kLimitItems.end() ? std::nullopt : limit_value(*item, lower_case(fields[3]));
    if (!value) continue;
    const auto set = [&](std::optional<std::uint64_t>& slot) {
      if (set_by[&slot] > precedence) return;
      set_by[&slot] = precedence;
      slot = value;
    };
    if (kind != "hard") set(limits[item->resource].soft);
    if (kind != "soft") set(limits[item->resource].hard);
  }
  return limits;
}

}  // namespace muster::os
