// What Care does about the faults that it knows of.
#include <fmt/core.h>

#include "controller/care/care.h"

namespace muster::controller {
namespace {

/// No more nodes than the cap are rebooted within this time.
constexpr Duration kRebootWindow = 10min;

/// A node that has needed no reboot for so long gets its tries back.
constexpr Duration kForgetRebootsAfter = 7 * 24h;
constexpr Duration kSwitchOffAgainAfter = 5min;

std::string_view heat_step(health::Need need) {
  constexpr std::array kSteps{"jobs start again", "",
                              "no jobs start",    "the CPUs are capped at half speed",
                              "jobs are frozen",  "the power is switched off"};
  return kSteps.at(number(need));
}

Strings members_of(const Incident& incident) {
  Strings names;
  for (const auto& [name, reading] : incident.members) names.push_back(name);
  return names;
}

bool is_about_heat(const health::Reading& reading) {
  return reading.check == health::kTemperature || reading.check == health::kRoom;
}

}  // namespace

bool Care::react(Instant now) {
  const Incidents::News news = incidents_.review(config_.care, cap(), clock_);
  for (const Incidents::Notice& notice : news.notices) announce(notice, now);
  for (const Incident& over : news.over) {
    const bool was_unknown = over.key.ends_with('?');
    const std::string name = over.key.substr(0, over.key.size() - (was_unknown ? 1 : 0));
    books_.log({.at = now,
                .level = over.announced ? Level::kInfo : Level::kWarning,
                .topic = std::string(cut(name, ' ').first),
                .nodes = {over.all_ever.begin(), over.all_ever.end()},
                .text = fmt::format("{} is in order again, after {}", name,
                                    format_duration(std::chrono::ceil<std::chrono::seconds>(
                                        *over.emptied - over.opened)))});
  }

  Need room = Need::kNothing;
  for (const std::string& name : config_.care.checks.room.hosts) {
    if (hosts_.contains(name)) room = std::max(room, hosts_.at(name).need_of(health::kRoom));
  }
  bool has_opened = false;
  std::map<std::string, Pacer::Wish> wishes;
  for (auto& [name, host] : hosts_) {
    if (!host.node) continue;
    const Nodes::Node& node = nodes_.at(*host.node);
    if (room == Need::kNothing && host.care.heat == Need::kNothing && host.care.faults.empty() &&
        host.care.drained_by_check.empty() && node.held_for.empty() &&
        node.most_gpus == UINT32_MAX) {
      continue;
    }
    mind_heat(host, room, now);
    mind_drain(host);
    has_opened = mind_hold(host) || has_opened;
    mind_reboot(host, now);
    if (host.care.heat >= Need::kSlow) {
      wishes[name] = {host.care.heat == Need::kSlow ? store::Pace::kHalf : store::Pace::kFrozen,
                      "heat", "it is too hot"};
    }
    for (const auto& [key, fault] : host.care.faults) {
      if (fault.reading.need == Need::kFreeze && !is_about_heat(fault.reading))
        wishes[name] = {store::Pace::kFrozen, fault.reading.check,
                        fault.reading.subject + " is nearly full"};
    }
  }
  for (auto& [jotting, names] : std::exchange(jottings_, {})) {
    const auto& [level, topic, text] = jotting;
    books_.log(
        {.at = now, .level = level, .topic = topic, .nodes = std::move(names), .text = text});
  }
  pacer_.review(wishes, now);
  return has_opened;
}

void Care::announce(const Incidents::Notice& notice, Instant now) {
  const Incident& incident = *notice.incident;
  const auto& [example, reading] = worst_of(incident);
  const bool are_alike = std::ranges::all_of(incident.members, [&](const auto& member) {
    return member.second.message == worst_of(incident).second.message;
  });
  std::string text = reading.message;
  if (reading.check == "check" || !contains(text, reading.subject))
    text = fmt::format("{}: {}", reading.subject, text);
  if (reading.status == health::Status::kUnknown) text = "unknown: " + text;
  if (!are_alike) text += fmt::format(" (on {}, and the like on the others)", example);
  if (reading.check == health::kSpace) text += fastest_writers(incident);
  text += consequence_of(incident);
  store::LogEntry entry{.at = now,
                        .level = notice.is_alert ? Level::kAlert : Level::kWarning,
                        .topic = reading.check,
                        .nodes = notice.is_alert ? members_of(incident) : notice.newcomers,
                        .text = text};
  if (reading.check == "node" && incident.members.size() <= cap()) {
    for (const std::string& name : notice.newcomers)
      entry.failures += hosts_.at(name).node ? 1U : 0U;
    entry.failed_part = entry.failures == 0 ? "" : "node";
  }
  // Saved with the alert, so that a restart neither loses nor repeats it.
  for (const std::string& name : entry.nodes) {
    hosts_.at(name).care.faults.at(incident.key).is_announced = true;
    save(hosts_.at(name));
  }
  books_.log(std::move(entry));
}

std::string Care::consequence_of(const Incident& incident) const {
  const auto& [name, reading] = worst_of(incident);
  const std::size_t count = incident.members.size();
  const bool is_wide = count > cap();
  std::string text;
  const auto can_switch = [&](const auto& host) {
    return host.second.node && power_.can_switch(*host.second.node);
  };
  if (reading.check == health::kRoom && reading.need >= Need::kHold) {
    text = fmt::format("; on every node {}", heat_step(reading.need));
    if (reading.need == Need::kPowerOff && std::ranges::none_of(hosts_, can_switch))
      text = "; jobs are frozen, and SWITCH THE NODES OFF, for Muster has no way to";
    return text;
  }
  if (std::ranges::none_of(incident.members, [&](const auto& member) {
        return hosts_.at(member.first).node.has_value();
      }))
    return "";
  if (reading.need != Need::kNothing)
    text = fmt::format("; {}", heat_step(std::max(reading.need, Need::kHold)));
  if (is_wide && (reading.wants_reboot || reading.need == Need::kDrain)) {
    return text + fmt::format(
                      "; as {} of {} nodes have this, the cause is likely {}, and none is drained "
                      "or rebooted for it",
                      count, nodes_.size(),
                      reading.check == health::kMountHang ? "the server"
                      : reading.check == "infiniband"     ? "a switch"
                                                          : "one that they share");
  }
  if (reading.wants_reboot && !can_switch(*hosts_.find(name))) text += "; a reboot may cure it";
  return text;
}

std::string Care::fastest_writers(const Incident& incident) const {
  constexpr std::size_t kMostNamed = 3;
  std::map<JobId, std::uint64_t> rates;
  for (const auto& [name, reading] : incident.members) {
    for (const auto& [job, rate] : hosts_.at(name).bytes_a_second) rates[job] += rate;
  }
  std::multimap<std::uint64_t, JobId, std::greater<>> by_rate;
  for (const auto& [job, rate] : rates) by_rate.emplace(rate, job);
  Strings named;
  for (const auto& [rate, id] : by_rate) {
    const store::JobRecord* job = books_.at_hand(id);
    if (job == nullptr || rate == 0 || named.size() == kMostNamed) continue;
    named.push_back(fmt::format("job {} ({}, {} a second)", number(id),
                                job->request.name.substr(0, 40), format_bytes(rate)));
  }
  return named.empty() ? "" : "; writing fastest: " + join(named, ", ");
}

/// Up at once, and down one step at a time.
void Care::mind_heat(Host& host, Need room, Instant now) {
  const NodeId node = *host.node;
  const Need before = host.care.heat;
  const Need wanted =
      std::max(room, host.is_connected ? host.need_of(health::kTemperature) : Need::kNothing);
  if (wanted >= before || clock_ - host.last_hot >= config_.care.cool_for) {
    host.last_hot = clock_;
    host.care.heat = wanted >= before        ? wanted
                     : before <= Need::kHold ? Need::kNothing
                                             : static_cast<Need>(number(before) - 1);
  }
  const Need heat = host.care.heat;
  if (heat != before) {
    save(host);
    const bool is_off = heat == Need::kPowerOff;  // Power writes of that itself.
    jot(host, "heat",
        fmt::format("it is {}: {}", heat > before ? "too hot" : "cooler",
                    heat_step(is_off ? Need::kFreeze : heat)));
    if ((heat >= Need::kSlow) != (before >= Need::kSlow)) send_watch(host);
  }
  // Without these two, nothing would see the room cool.
  const bool must_stay_on = host.name == config_.controller ||
                            std::ranges::count(config_.care.checks.room.hosts, host.name) != 0;
  if (room != Need::kPowerOff || must_stay_on || nodes_.record(node).is_off ||
      !power_.can_switch(node) || power_.is_switching(node) ||
      host.last_switched_off > clock_ - kSwitchOffAgainAfter) {
    return;
  }
  host.last_switched_off = clock_;
  mind_hold(host);
  power_.force_off(node, "the room is too hot", now);
}

void Care::mind_drain(Host& host) {
  const NodeId node = *host.node;
  const auto fault = std::ranges::find(host.care.faults, Need::kDrain,
                                       [](const auto& entry) { return entry.second.reading.need; });
  const bool is_unfit = fault != host.care.faults.end();
  if (is_unfit || !host.is_connected || host.is_pending()) host.last_unfit = clock_;
  if (!host.care.drained_by_check.empty()) {
    if (clock_ - host.last_unfit < config_.care.return_after) return;
    jot(host, std::string(cut(host.care.drained_by_check, ' ').first),
        "returned to service, as its checks pass");
    host.care.drained_by_check.clear();
    save(host);
    if (!nodes_.record(node).drained_by) books_.edit_node(host.name).drained_for.reset();
    host.was_returned = true;
    return;
  }
  if (!is_unfit || nodes_.record(node).drained_for || host.is_pending() || !host.is_connected)
    return;
  const Incident& incident = *incidents_.find(host.name, fault->first);
  if (!incident.is_gathered || incident.members.size() > cap()) return;
  // Nor are those that are merely the last to see a shared cause go.
  const Duration lag = 2 * config_.care.checks.every + config_.care.gather;
  if (incident.all_ever.size() > cap() && clock_ - incident.last_wide < lag) return;
  const auto drained = std::ranges::count_if(
      hosts_, [](const auto& entry) { return !entry.second.care.drained_by_check.empty(); });
  if (static_cast<std::size_t>(drained) >= cap()) return;
  const Reading& reading = fault->second.reading;
  nodes_.drain(node, fmt::format("{}: {}", reading.name(), reading.message), std::nullopt);
  host.care.drained_by_check = fault->first;
  save(host);
  jot(host, reading.check, "drained: " + reading.message);
}

/// Says whether the node has more to offer than it had.
bool Care::mind_hold(Host& host) {
  std::string held_for;
  if (host.care.heat != Need::kNothing) held_for = "held, as it is too hot";
  // One that is off must be let boot, and is checked again when it has.
  for (const auto& [key, fault] : host.care.faults) {
    if (held_for.empty() && host.is_connected && fault.reading.need != Need::kNothing)
      held_for = fmt::format("held, for {}: {}", fault.reading.name(), fault.reading.message);
  }
  const bool only_waits = held_for.empty() && host.is_pending();
  if (only_waits) held_for = "waiting for its checks";
  std::uint32_t most_gpus = UINT32_MAX;
  if (const auto fault = host.care.faults.find(std::string(health::kGpus));
      fault != host.care.faults.end())
    most_gpus = static_cast<std::uint32_t>(
        std::clamp<std::int64_t>(fault->second.reading.value.value_or(0), 0, 1024));

  Nodes::Node& node = nodes_.at(*host.node);
  const bool has_changed = held_for.empty() != node.held_for.empty() ||
                           only_waits != node.is_being_checked || most_gpus != node.most_gpus ||
                           std::exchange(host.was_returned, false);
  node.held_for = std::move(held_for);
  node.is_being_checked = only_waits;
  node.most_gpus = most_gpus;
  if (has_changed) nodes_.refresh(*host.node);
  return has_changed;
}

bool Care::is_worth_rebooting(const Host& host, const std::string& key,
                              const Reading& fault) const {
  const Duration wait = *config_.care.reboot_after;
  const Incident& incident = *incidents_.find(host.name, key);
  if (!fault.wants_reboot || !incident.is_gathered || incident.members.size() > cap() ||
      clock_ - std::max(incident.last_wide, incident.last_joined) < wait) {
    return false;
  }
  if (fault.check == "node") return true;
  if (!host.is_connected || host.is_pending() || nodes_.machine().used(*host.node).cpus != 0)
    return false;
  // While the server is down, a node would only hang again as it boots.
  return fault.check != health::kMountHang || std::ranges::any_of(hosts_, [&](const auto& other) {
           const Reading* seen = other.second.reading(health::kSpace, fault.subject);
           return other.second.is_connected && seen != nullptr && is_known(seen->status);
         });
}

void Care::mind_reboot(Host& host, Instant now) {
  const CareConfig& care = config_.care;
  const NodeId node = *host.node;
  const Duration since_last = now - host.care.last_reboot;
  // Where Power has given up, it has said so.
  if (!care.reboot_after || !nodes_.at(node).power.trouble.empty() || !power_.can_switch(node) ||
      power_.is_switching(node) || nodes_.record(node).drained_by ||
      host.care.heat != Need::kNothing || std::chrono::abs(since_last) < *care.reboot_after) {
    return;
  }
  const auto fault = std::ranges::find_if(host.care.faults, [&](const auto& entry) {
    return is_worth_rebooting(host, entry.first, entry.second.reading);
  });
  if (fault == host.care.faults.end()) return;
  const Reading reading = fault->second.reading;
  // One that was given up on gets new tries from a person, and not from the calendar.
  if (host.care.reboots <= care.max_reboots && since_last > kForgetRebootsAfter)
    host.care.reboots = 0;
  if (host.care.reboots > care.max_reboots || care.max_reboots == 0) return;
  if (host.care.reboots == care.max_reboots) {
    jot(host, reading.check,
        fmt::format("given up after {}: {}; muster resume allows more",
                    count_of(host.care.reboots++, "power cycle"), reading.message),
        Level::kAlert);
    return save(host);
  }
  const auto others = std::ranges::count_if(hosts_, [&](const auto& other) {
    return other.first != host.name &&
           std::chrono::abs(now - other.second.care.last_reboot) < kRebootWindow;
  });
  if (static_cast<std::size_t>(others) >= cap()) return;
  ++host.care.reboots;
  host.care.last_reboot = now;
  save(host);
  power_.force_off(node, reading.message, now);
}

}  // namespace muster::controller
