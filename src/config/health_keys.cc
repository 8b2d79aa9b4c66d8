#include "config/health_keys.h"

#include <cmath>

#include "health/checks.h"

namespace muster::config {
namespace health_readers {

using namespace settings;
using health::Mark;
using health::Need;

Result<std::uint32_t> share(Value value) {
  const std::string found = text(value).value_or("");
  const auto percent =
      found.ends_with('%') ? parse_real(trim(cut(found, '%').first)) : std::nullopt;
  if (percent >= 0 && percent <= 100)
    return static_cast<std::uint32_t>(std::lround(*percent * Mark::kPercent));
  return fail({.cause = R"(this must be a share, like "10%")"});
}

Result<Mark> mark(Value value) {
  const Strings amounts = texts(value).value_or(Strings{});
  if (amounts == Strings{"never"}) return Mark{0};
  Mark found;
  bool is_sound = !amounts.empty();
  for (const std::string& amount : amounts) {
    const toml::value<std::string> one(amount);
    const auto millionths = share(one);
    // A bare number could be either.
    const auto mib = !amount.empty() && std::isalpha(static_cast<unsigned char>(amount.back())) != 0
                         ? memory(one).value_or(0)
                         : 0;
    if (millionths) found.millionths = *millionths;
    if (mib != 0) found.bytes = mib * kMiB;
    is_sound = is_sound && (millionths || mib != 0);
  }
  if (is_sound) return found;
  return fail(
      {.cause = R"(this must be free space, like "3%", "200G", both in a list, or "never")"});
}

/// Shorter ones would keep a node busy with its checks.
Result<Duration> period(Value value) {
  return length(value).and_then([](Duration found) -> Result<Duration> {
    if (found >= 100ms) return found;
    return fail({.cause = "this must be at least 100ms"});
  });
}

Result<std::string> absolute_path(Value value) {
  auto path = text(value);
  if (path && !path->starts_with('/')) return fail({.cause = "this must be an absolute path"});
  while (path && path->size() > 1 && path->ends_with('/')) path->pop_back();
  return path;
}

Result<Need> reaction(Value value) {
  if (text(value) == "drain") return Need::kDrain;
  if (text(value) == "hold") return Need::kHold;
  if (text(value) == "alert") return Need::kNothing;
  return fail({.cause = R"(this must be "drain", "hold" or "alert")"});
}

Result<Instant> day(Value value) {
  const auto* date = value.as_date();
  const std::string typed =
      date != nullptr ? fmt::format("{}-{}-{}", (*date)->year, (*date)->month, (*date)->day)
                      : text(value).value_or("");
  if (auto found = parse_instant(typed, {}); found && contains(typed, "-")) return found;
  return fail({.cause = "this must be a date, like 2031-03-09"});
}

Keys with_marks(Keys keys, health::Marks& marks) {
  keys.insert(keys.end(), {{"warn_below", into(marks.warn, mark)},
                           {"hold_below", into(marks.hold, mark)},
                           {"freeze_below", into(marks.freeze, mark)}});
  return keys;
}

/// Hosts that have agents, where there are any.
auto hosts_of(const Config& config) {
  return [&config](Value value) {
    auto named = hosts(value);
    const Strings known = config.agent_hosts();
    for (const std::string& host : named.value_or(Strings{})) {
      if (!known.empty() && std::ranges::count(known, host) == 0)
        return Result<Strings>(
            fail({.cause = host + " is not among the nodes or the login_hosts"}));
    }
    return named;
  };
}

template <class Item>
Result<void> add_once(std::vector<Item>& list, Item item, std::string Item::*member,
                      std::string_view what) {
  constexpr std::size_t kMostOfAKind = 64;
  if ((item.*member).empty()) return fail({.cause = fmt::format("this has no {}", what)});
  if (std::ranges::count(list, item.*member, member) != 0)
    return fail({.cause = item.*member + " is listed twice"});
  if (list.size() == kMostOfAKind)
    return fail({.cause = fmt::format("there may be at most {} of these", kMostOfAKind)});
  list.push_back(std::move(item));
  return {};
}

Result<void> read_check(Value value, Config& config) {
  health::SiteCheck check;
  auto read = read_table(value, {{"name", into(check.name, name)},
                                 {"command", into(check.command, command)},
                                 {"every", into(check.every, period)},
                                 {"limit", into(check.limit, length)},
                                 {"hosts", into(check.hosts, hosts_of(config))},
                                 {"on_failure", into(check.need, reaction)}});
  if (!read) return read;
  if (check.command.empty()) return fail({.cause = "this check has no command"});
  return add_once(config.health.checks.checks, check, &health::SiteCheck::name, "name");
}

Result<void> read_mount(Value value, Config& config) {
  health::MountSettings mount{.marks = config.health.checks.marks};
  const Keys keys{{"path", into(mount.path, absolute_path)},
                  {"type", into(mount.type, name)},
                  {"hosts", into(mount.hosts, hosts_of(config))},
                  {"shared", into(mount.is_shared, flag)}};
  return read_table(value, with_marks(keys, mount.marks)).and_then([&] {
    return add_once(config.health.checks.mounts, mount, &health::MountSettings::path, "path");
  });
}

Result<void> read_service(Value value, Config& config) {
  health::ServiceSettings service;
  const Keys keys{{"unit", into(service.unit, text)},
                  {"test", into(service.test, command)},
                  {"restarts", into(service.restarts, integer<std::uint32_t>(0, 10))},
                  {"hosts", into(service.hosts, hosts_of(config))}};
  return read_table(value, keys).and_then([&] {
    return add_once(config.health.checks.services, service, &health::ServiceSettings::unit, "unit");
  });
}

Result<void> read_part(Value value, Config& config) {
  protocol::PartBatch part;
  auto read = read_table(value, {{"name", into(part.name, name)},
                                 {"count", into(part.count, integer<std::uint32_t>(1, 10'000'000))},
                                 {"since", into(part.since, day)}});
  if (!read) return read;
  if (part.name.empty() || part.count == 0 || part.since == Instant{})
    return fail({.cause = "a part needs a name, a count, and the date since which it has run"});
  config.health.parts.push_back(part);
  return {};
}

Result<void> read_room(Value value, Config& config) {
  health::RoomSettings& room = config.health.checks.room;
  const auto degrees = integer<std::uint32_t>(1, 80);
  auto read = read_table(value, {{"hosts", into(room.hosts, hosts_of(config))},
                                 {"file", into(room.file, absolute_path)},
                                 {"command", into(room.command, command)},
                                 {"hold_at", into(room.steps[0], degrees)},
                                 {"slow_at", into(room.steps[1], degrees)},
                                 {"freeze_at", into(room.steps[2], degrees)},
                                 {"off_at", into(room.steps[3], degrees)}});
  if (!read) return read;
  if (!std::ranges::is_sorted(room.steps))
    return fail({.cause = "hold_at, slow_at, freeze_at and off_at must rise in that order"});
  if (room.hosts.empty() || room.file.empty() == room.command.empty())
    return fail(
        {.cause = "the room needs the hosts that have its sensor, and a file or a command"});
  return {};
}

Result<Strings> check_names(Value value) {
  auto named = texts(value);
  const Strings known = health::built_in_names();
  for (const std::string& one : named.value_or(Strings{})) {
    const std::string check(cut(one, ' ').first);
    if (std::ranges::count(known, check) != 0) continue;
    return fail({.cause = fmt::format("there is no check '{}'", check),
                 .remedy = "there are: " + join(known, ", ")});
  }
  return named;
}

Keys health_keys(HealthConfig& health_config) {
  health::Settings& checks = health_config.checks;
  return with_marks(
      {{"every", into(checks.every, period)},
       {"slow_every", into(checks.slow_every, period)},
       {"off", into(checks.off, check_names)},
       {"mount_limit", into(checks.mount_limit, period)},
       {"corrected_per_day",
        into(checks.corrected_per_day, integer<std::uint32_t>(1, 1'000'000'000))},
       {"gather", into(health_config.gather, length)},
       {"return_after", into(health_config.return_after, length)},
       {"cool_for", into(health_config.cool_for, length)},
       {"reboot_after", into(health_config.reboot_after, length_or_never)},
       {"max_reboots", into(health_config.max_reboots, integer<std::uint32_t>(0, 100))},
       {"cap", into(health_config.cap_millionths, share)}},
      checks.marks);
}

}  // namespace health_readers

settings::Keys with_health_keys(settings::Keys keys, Config& config) {
  using namespace health_readers;
  const auto by = [&config](auto read) {
    return [&config, read](Value value) { return read(value, config); };
  };
  const auto addresses = [](Value value) {
    return texts(value).map([](const Strings& all) { return join(all, ", "); });
  };
  HealthConfig& health_config = config.health;
  keys.insert(keys.end(),
              {{"health", table(health_keys(health_config))},
               {"room", by(read_room)},
               {"check", each(by(read_check))},
               {"mount", each(by(read_mount))},
               {"service", each(by(read_service))},
               {"part", each(by(read_part))},
               {"alerts", table({{"mail", into(health_config.alert_mail, addresses)},
                                 {"command", into(health_config.alert_command, command)}})}});
  return keys;
}

Result<HealthConfig> parse_health_config(std::string_view saved, const std::string& file_name) {
  const toml::parse_result document = toml::parse(as_plain_text(saved), file_name);
  if (!document) {
    return fail({std::string(document.error().description()),
                 settings::place_of(document.error().source())});
  }
  Config config;
  return settings::read_table(document.table(), with_health_keys({}, config)).map([&] {
    return config.health;
  });
}

}  // namespace muster::config
