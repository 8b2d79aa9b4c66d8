#include "config/policy_keys.h"

#include <algorithm>
#include <array>
#include <set>

#include "config/account_keys.h"
#include "config/name_lists.h"
#include "os/time_zones.h"
#include "schedule/timetable.h"

namespace muster::config {
namespace {

using namespace settings;

/// "mon-fri", "sat,sun" or "fri-mon".
Result<std::bitset<7>> weekdays(Value value) {
  const auto lists = texts(value);
  if (!lists) return fail(lists.error());
  const auto day_of = [](std::string_view word) {
    constexpr std::array<std::string_view, 7> kDays{"monday", "tuesday",  "wednesday", "thursday",
                                                    "friday", "saturday", "sunday"};
    const std::string typed = lower_case(trim(word));
    const auto is_it = [&](auto day) { return typed.size() >= 3 && day.starts_with(typed); };
    return static_cast<std::size_t>(std::ranges::find_if(kDays, is_it) - kDays.begin());
  };
  std::bitset<7> days;
  const std::string all = join(*lists, ",");
  for (const std::string_view range : split(all, ',')) {
    const auto [first, last] = cut(range, '-');
    const std::size_t end = day_of(contains(range, "-") ? last : first);
    if (day_of(first) == 7 || end == 7) {
      return fail({.cause = fmt::format("'{}' is not a day of the week", range),
                   .remedy = R"(write days like "mon-fri" or "sat,sun")"});
    }
    for (std::size_t day = day_of(first); days.set(day), day != end;) day = (day + 1) % 7;
  }
  return days;
}

std::optional<Duration> clock_time(std::string_view text) {
  const auto parts = split(text, ':');
  if (parts.size() != 2 && parts.size() != 3) return std::nullopt;
  const auto hours = parse_integer<std::uint8_t>(parts[0]);
  const auto minutes = parse_integer<std::uint8_t>(parts[1]);
  const auto seconds = parse_integer<std::uint8_t>(parts.size() == 3 ? parts[2] : "0");
  if (!hours || !minutes || !seconds || *minutes > 59 || *seconds > 59) return std::nullopt;
  const Duration time = *hours * 1h + *minutes * 1min + *seconds * 1s;
  return time <= 24h ? std::optional(time) : std::nullopt;
}

Duration since_midnight(const toml::time& time) {
  return time.hour * 1h + time.minute * 1min + time.second * 1s;
}

Result<bool> is_suspension(Value value) {
  if (text(value) == "suspend" || text(value) == "requeue") return text(value) == "suspend";
  return fail({.cause = R"(this must be "requeue" or "suspend")"});
}

Result<Duration> time_of_day(Value value) {
  if (const auto* time = value.as_time()) return since_midnight(time->get());
  if (const auto time = clock_time(text(value).value_or(""))) return *time;
  return fail({.cause = R"(this must be a time of day, like "08:00")"});
}

std::optional<Duration> midnight_of(int year, unsigned month, unsigned day) {
  namespace chrono = std::chrono;
  const chrono::year_month_day date{chrono::year(year), chrono::month(month), chrono::day(day)};
  if (!date.ok() || year < 1990 || year > 2099) return std::nullopt;
  return chrono::sys_days(date).time_since_epoch();
}

/// TOML's own kinds of date, or text such as "2031-03-09 08:00".
Result<Instant> moment_in(const TimeZone& zone, Value value) {
  std::optional<Duration> day;
  std::optional<Duration> time = 0ms;
  if (const auto* both = value.as_date_time()) {
    const toml::date_time& given = both->get();
    day = midnight_of(given.date.year, given.date.month, given.date.day);
    time = since_midnight(given.time);
    if (day && given.offset) return Instant{*day + *time - given.offset->minutes * 1min};
  } else if (const auto* date = value.as_date()) {
    day = midnight_of(date->get().year, date->get().month, date->get().day);
  } else {
    std::string typed = text(value).value_or("");
    std::ranges::replace(typed, 'T', ' ');
    const auto [first, rest] = cut(typed, ' ');
    const auto parts = split(first, '-');
    const auto part = [&](std::size_t i) {
      return parse_integer<std::uint16_t>(parts[i]).value_or(0);
    };
    if (parts.size() == 3 && part(1) <= 12 && part(2) <= 31)
      day = midnight_of(part(0), part(1), part(2));
    if (!rest.empty()) time = clock_time(rest);
  }
  if (day && time) return zone.instant_of(*day + *time);
  return fail({.cause = R"(this must be a date and a time, like "2031-03-09 08:00")"});
}

class PolicyReader {
 public:
  PolicyReader(std::string folder, Config& config)
      : folder_(std::move(folder)), config_(config), policy_(config.policy) {}

  /// In the order in which they depend on each other.
  Keys keys() {
    const auto of = [this](Result<void> (PolicyReader::*read)(Value)) {
      return [this, read](Value value) { return (this->*read)(value); };
    };
    const auto each_of = [this](Result<void> (*read)(Value, Config&)) {
      return each([this, read](Value value) { return read(value, config_); });
    };
    const auto zone = [](Value value) { return name_of_zone(value).and_then(os::load_time_zone); };
    const auto order = [](Value value) { return text(value).and_then(schedule::parse_order); };
    return {
        {"time_zone", into(policy_.zone, zone)},
        {"scheduling", table({{"policy", into(policy_.order, order)},
                              {"overdue_after", into(policy_.overdue_after, length)},
                              {"switch_wait", into(policy_.switch_wait, length)}})},
        {"billing", of(&PolicyReader::read_site_billing)},
        {"group", each_of(read_group)},
        {"queue",
         [this, read = each(of(&PolicyReader::read_queue))](Value value) {
           policy_.queues.clear();
           return read(value);
         }},
        {"qos", each_of(read_qos)},
        {"fair_share", of(&PolicyReader::read_fair_share)},
        {"limit", each_of(read_limit)},
        {"budget", each_of(read_budget)},
        {"period", each(of(&PolicyReader::read_period))},
        {"switch", each(of(&PolicyReader::read_switch))},
        {"maintenance", each(of(&PolicyReader::read_maintenance))},
        {"booking", of(&PolicyReader::read_booking)},
        {"power", of(&PolicyReader::read_power)},
    };
  }

 private:
  static Result<std::string> name_of_zone(Value value) {
    if (text(value) == "") return fail({.cause = R"(this must name a zone, like "Europe/Berlin")"});
    return text(value);
  }

  Setter nodes_into(Strings& target) { return into(target, among(config_.nodes, "nodes", hosts)); }
  Setter queues_into(Strings& target) {
    return into(target, among(policy_.queues, "queue", texts));
  }

  Result<void> read_queue(Value value) {
    schedule::QueuePolicy queue;
    queue.billing = billing_;
    const Keys keys{
        {"name", into(queue.name, name)},
        {"nodes", nodes_into(queue.nodes)},
        {"default_time", into(queue.default_time, length)},
        {"max_time", into(queue.max_time, length)},
        {"priority", into(queue.priority, integer(-1'000'000, 1'000'000))},
        {"users", into(queue.users, users)},
        {"groups", into(queue.groups, among(policy_.groups, "group", texts))},
        {"exclusive", into(queue.is_exclusive, flag)},
        {"urgent", into(queue.is_urgent, flag)},
        {"background", into(queue.is_background, flag)},
        {"preempt", into(queue.suspends, is_suspension)},
        {"checkpoint_time", into(queue.checkpoint_time, length)},
        {"default_memory_per_cpu", into(queue.default_memory_per_cpu_mib, memory)},
        {"default_memory_per_node", into(queue.default_memory_per_node_mib, memory)},
        {"billing", [&](Value weights) { return read_billing(weights, config_, queue.billing); }}};
    auto read =
        read_table(value, with_limit_keys(keys, &schedule::Limit::queues, queue.name, config_))
            .and_then([&] { return check_new_name(queue.name, policy_.queues, "queue"); });
    if (!read) return read;
    if (queue.max_time && queue.default_time > queue.max_time)
      return fail({.cause = "default_time is longer than max_time"});
    if (queue.is_urgent && queue.is_background)
      return fail({.cause = "a queue cannot be both urgent and in the background"});
    if (!queue.is_background && value.as_table()->contains("preempt"))
      return fail({.cause = "only the jobs of a background queue are preempted",
                   .remedy = "add background = true, or remove preempt"});
    if (queue.default_memory_per_cpu_mib && queue.default_memory_per_node_mib) {
      return fail({.cause = "this queue has a default memory both for each CPU and for each node",
                   .remedy = "keep one of them"});
    }
    policy_.queues.push_back(std::move(queue));
    return {};
  }

  Result<void> read_site_billing(Value value) {
    return read_billing(value, config_, billing_).map([&] {
      policy_.queues.front().billing = billing_;
    });
  }

  Result<void> read_fair_share(Value value) {
    policy_.has_fair_share = true;
    return read_table(value, {{"half_life", into(policy_.half_life, length)}});
  }

  Result<void> read_period(Value value) {
    schedule::Period period;
    auto read =
        read_table(value, {{"name", into(period.name, name)},
                           {"days", into(period.days, weekdays)},
                           {"from", into(period.from, time_of_day)},
                           {"until", into(period.until, time_of_day)},
                           {"queues", queues_into(period.queues)},
                           {"max_time", into(period.max_time, length)},
                           {"priority", into(period.priority, integer(-1'000'000, 1'000'000))}})
            .and_then([&] { return check_new_name(period.name, policy_.periods, "period"); });
    if (!read) return read;
    if (!period.max_time && !period.priority)
      return fail({.cause = "this period changes nothing", .remedy = "give max_time or priority"});
    if (period.from == period.until || period.from == 24h)
      return fail({.cause = "this period has no length",
                   .remedy = "for whole days, leave out from and until"});
    if (period.until < period.from) period.until += 24h;
    policy_.periods.push_back(std::move(period));
    for (const schedule::QueuePolicy& queue : policy_.queues) {
      if (auto agreed = check_last_period(queue); !agreed) return agreed;
    }
    return {};
  }

  Result<void> check_last_period(const schedule::QueuePolicy& queue) const {
    const schedule::Period& period = policy_.periods.back();
    if (!schedule::is_listed(queue.name, period.queues)) return {};
    // A period for all queues is only a ceiling, so a queue may allow less.
    if (!period.queues.empty() && queue.max_time && period.max_time > queue.max_time) {
      return fail(
          {.cause = fmt::format("this allows more than the max_time of the queue {}", queue.name),
           .remedy = "a period can only lower it"});
    }
    for (const schedule::Period& other :
         std::span(policy_.periods).first(policy_.periods.size() - 1)) {
      const bool both_limit = period.max_time && other.max_time;
      if ((both_limit || (period.priority && other.priority)) &&
          schedule::is_listed(queue.name, other.queues) && overlap(period, other)) {
        return fail(
            {.cause = fmt::format("the periods {} and {} overlap, and both set {} for the queue {}",
                                  other.name, period.name, both_limit ? "max_time" : "priority",
                                  queue.name)});
      }
    }
    if (queue.default_time && !next_start(policy_, queue.name, *queue.default_time, {})) {
      return fail(
          {.cause = fmt::format(
               "with this, no job could ever have the default_time of the queue {}", queue.name)});
    }
    return {};
  }

  Result<void> read_switch(Value value) {
    std::string title;
    Strings names;
    auto read = read_table(value, {{"name", into(title, name)}, {"nodes", nodes_into(names)}});
    if (!read) return read;
    if (names.empty()) return fail({.cause = "this switch has no nodes"});
    const std::set<std::string> under(names.begin(), names.end());
    const schedule::SwitchId id{++switches_};
    for (NodeConfig& node : config_.nodes) {
      if (!under.contains(node.name)) continue;
      if (node.at != schedule::SwitchId{})
        return fail({.cause = node.name + " is under two switches"});
      node.at = id;
    }
    return {};
  }

  Result<void> read_maintenance(Value value) {
    model::Booking window{.name = "maintenance"};
    std::optional<Duration> lasts;
    const auto moment = [this](Value given) { return moment_in(policy_.zone, given); };
    auto read = read_table(value, {{"name", into(window.name, text)},
                                   {"from", into(window.from, moment)},
                                   {"until", into(window.until, moment)},
                                   {"for", into(lasts, length)},
                                   {"nodes", nodes_into(window.nodes)}});
    if (!read) return read;
    if (window.from == Instant{} || lasts.has_value() == (window.until != Instant{}))
      return fail({.cause = "maintenance needs from, and either until or for"});
    if (lasts) window.until = window.from + *lasts;
    if (window.until <= window.from)
      return fail({.cause = "this maintenance ends before it begins"});
    if (window.nodes.empty()) {
      for (const NodeConfig& node : config_.nodes) window.nodes.push_back(node.name);
    }
    config_.maintenance.push_back(std::move(window));
    return {};
  }

  Result<void> read_booking(Value value) {
    BookingRules& rules = config_.booking.emplace();
    auto read = read_table(value, {{"users", into(rules.users, users)},
                                   {"nodes", nodes_into(rules.nodes)},
                                   {"node_hours", into(rules.node_hours, real(0, 1e9))},
                                   {"max_length", into(rules.max_length, length)},
                                   {"max_ahead", into(rules.max_ahead, length)},
                                   {"release_after", into(rules.release_after, length_or_never)}});
    if (!read || rules.release_after != 0ms) return read;
    return fail({.cause = "with release_after at 0, no booking could be used"});
  }

  Result<void> read_power(Value value) {
    PowerRules& rules = config_.power;
    auto read = read_table(value, {{"command", into(rules.command, command_with_arguments)},
                                   {"ipmitool", into(rules.ipmitool, texts)},
                                   {"ipmi_user", into(rules.ipmi_user, text)},
                                   {"ipmi_password_file", into(rules.ipmi_password_file, text)},
                                   {"off_after", into(rules.off_after, length)},
                                   {"only_when_booked", into(policy_.runs_only_when_booked, flag)},
                                   {"keep_on", nodes_into(rules.keep_on)},
                                   {"stagger", into(rules.stagger, length)},
                                   {"boot_time", into(policy_.boot_time, length)},
                                   {"boot_limit", into(rules.boot_limit, length)},
                                   {"switch_limit", into(rules.switch_limit, length)},
                                   {"tries", into(rules.tries, integer<std::uint32_t>(1, 100))},
                                   {"idle_watts", into(rules.idle_watts, real(0, 1e6))}});
    if (!read) return read;
    std::string& file = rules.ipmi_password_file;
    if (!file.empty() && !file.starts_with('/')) file = folder_ + "/" + file;
    if (policy_.runs_only_when_booked && !rules.off_after) rules.off_after = 1min;
    if (rules.ipmitool.empty()) return fail({.cause = "ipmitool names no program"});
    if (rules.boot_limit < policy_.boot_time && !value.as_table()->contains("boot_time"))
      policy_.boot_time = rules.boot_limit;
    if (rules.boot_limit < policy_.boot_time)
      return fail(
          {.cause = "boot_time is longer than boot_limit, so no node would come up in time"});
    if (rules.off_after && rules.command.empty() &&
        std::ranges::all_of(config_.nodes, &std::string::empty, &NodeConfig::bmc)) {
      return fail({.cause = "nodes are to be switched off, and nothing says how",
                   .remedy = "give command here, or bmc in [[nodes]]"});
    }
    return {};
  }

  std::string folder_;
  Config& config_;
  schedule::Policy& policy_;
  schedule::Billing billing_;  ///< Each queue starts from these weights.
  std::uint32_t switches_ = 0;
};

}  // namespace

const Strings& policy_keys() {
  static const Strings names = [] {
    Config unused;
    Strings found;
    for (const auto& [key, setter] : PolicyReader("", unused).keys()) found.push_back(key);
    return found;
  }();
  return names;
}

Result<void> read_policy(const toml::table& document, const std::string& folder, Config& config) {
  if (!document.contains("time_zone")) config.policy.zone = *os::load_time_zone("");
  PolicyReader reader(folder, config);
  const auto check_group = [&](Value value) { return check_default_qos(value, config.policy); };
  return read_keys(document, reader.keys()).and_then([&] {
    return read_keys(document, {{"group", each(check_group)}});
  });
}

}  // namespace muster::config
