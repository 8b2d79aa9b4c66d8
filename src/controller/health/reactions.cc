// What the health manager does about the faults that it knows of.
#include <fmt/core.h>

#include "controller/health/health_manager.h"

namespace muster::controller {
namespace {

/// No more nodes than the cap are rebooted within this time.
constexpr Duration kRebootWindow = 10min;

/// A node that has needed no reboot for so long gets its tries back.
constexpr Duration kForgetRebootsAfter = 7 * 24h;
constexpr Duration kSwitchOffAgainAfter = 5min;

std::string_view heat_step(health::Need need) {
  switch (need) {
    case health::Need::kNothing:
      return "jobs start again";
    case health::Need::kDrain:
    case health::Need::kHold:
      return "no jobs start";
    case health::Need::kSlow:
      return "the CPUs are capped at half speed";
    case health::Need::kFreeze:
      return "jobs are frozen";
    case health::Need::kPowerOff:
      break;
  }
  return "the power is switched off";
}

health::Need cooler_than(health::Need heat) {
  using enum health::Need;
  return heat == kPowerOff ? kFreeze : heat == kFreeze ? kSlow : heat == kSlow ? kHold : kNothing;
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

bool HealthManager::react(Instant now) {
  const Incidents::Updates updates = incidents_.review(config_.health, cap(), clock_);
  for (const Incidents::Notice& notice : updates.notices) announce(notice, now);
  for (const Incident& over : updates.over) {
    const bool was_unknown = over.key.ends_with('?');
    const std::string name = over.key.substr(0, over.key.size() - (was_unknown ? 1 : 0));
    state_.log({.at = now,
                .level = over.announced ? Level::kInfo : Level::kWarning,
                .topic = std::string(cut(name, ' ').first),
                .nodes = {over.all_ever.begin(), over.all_ever.end()},
                .text = fmt::format("{} is in order again, after {}", name,
                                    format_duration(std::chrono::ceil<std::chrono::seconds>(
                                        *over.emptied - over.opened)))});
  }

  Need room = Need::kNothing;
  for (const std::string& name : config_.health.checks.room.hosts) {
    if (hosts_.contains(name)) room = std::max(room, hosts_.at(name).need_of(health::kRoom));
  }
  bool has_opened = false;
  std::map<std::string, Pacer::Wanted> wanted_paces;
  for (auto& [name, host] : hosts_) {
    if (!host.node) continue;
    const Nodes::Node& node = nodes_.at(*host.node);
    if (room == Need::kNothing && host.saved.heat == Need::kNothing && host.saved.faults.empty() &&
        host.saved.drained_by_check.empty() && node.held_for.empty() &&
        node.most_gpus == UINT32_MAX) {
      continue;
    }
    update_heat(host, room, now);
    update_drain(host);
    has_opened = update_hold(host) || has_opened;
    update_reboot(host, now);
    if (host.saved.heat >= Need::kSlow) {
      wanted_paces[name] = {
          host.saved.heat == Need::kSlow ? model::Pace::kHalf : model::Pace::kFrozen, "heat",
          "it is too hot"};
    }
    for (const auto& [key, fault] : host.saved.faults) {
      if (fault.reading.need == Need::kFreeze && !is_about_heat(fault.reading))
        wanted_paces[name] = {model::Pace::kFrozen, fault.reading.check,
                              fault.reading.subject + " is nearly full"};
    }
  }
  for (auto& [batch, names] : std::exchange(log_batches_, {})) {
    const auto& [level, topic, text] = batch;
    state_.log(
        {.at = now, .level = level, .topic = topic, .nodes = std::move(names), .text = text});
  }
  pacer_.review(wanted_paces, review_stalls(now), now);
  return has_opened;
}

void HealthManager::announce(const Incidents::Notice& notice, Instant now) {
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
  model::LogEntry entry{.at = now,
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
    hosts_.at(name).saved.faults.at(incident.key).is_announced = true;
    save(hosts_.at(name));
  }
  state_.log(std::move(entry));
}

std::string HealthManager::consequence_of(const Incident& incident) const {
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
  if (reading.need != Need::kNothing) text = fmt::format("; {}", heat_step(reading.need));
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

std::string HealthManager::fastest_writers(const Incident& incident) const {
  constexpr std::size_t kMostNamed = 3;
  std::map<JobId, std::uint64_t> rates;
  for (const auto& [name, reading] : incident.members) {
    for (const auto& [job, rate] : hosts_.at(name).bytes_a_second) rates[job] += rate;
  }
  std::multimap<std::uint64_t, JobId, std::greater<>> by_rate;
  for (const auto& [job, rate] : rates) by_rate.emplace(rate, job);
  Strings named;
  for (const auto& [rate, id] : by_rate) {
    const model::Job* job = state_.find_live(id);
    if (job == nullptr || rate == 0 || named.size() == kMostNamed) continue;
    named.push_back(fmt::format("job {} ({}, {} a second)", number(id),
                                job->spec().name.substr(0, 40), format_bytes(rate)));
  }
  return named.empty() ? "" : "; writing fastest: " + join(named, ", ");
}

/// Raises the host's heat level at once, and lowers it one level at a time.
void HealthManager::update_heat(HostState& host, Need room, Instant now) {
  const NodeId node = *host.node;
  const Need before = host.saved.heat;
  const Need wanted =
      std::max(room, host.is_connected ? host.need_of(health::kTemperature) : Need::kNothing);
  if (wanted >= before || clock_ - host.last_hot >= config_.health.cool_for) {
    host.last_hot = clock_;
    host.saved.heat = wanted >= before ? wanted : cooler_than(before);
  }
  const Need heat = host.saved.heat;
  if (heat != before) {
    save(host);
    const bool is_off = heat == Need::kPowerOff;  // Power logs that itself.
    log_for(host, "heat",
            fmt::format("it is {}: {}", heat > before ? "too hot" : "cooler",
                        heat_step(is_off ? Need::kFreeze : heat)));
    if ((heat >= Need::kSlow) != (before >= Need::kSlow)) send_watch(host);
  }
  // Without these two, nothing would see the room cool.
  const bool must_stay_on = config_.is_controller_host(host.name) ||
                            std::ranges::count(config_.health.checks.room.hosts, host.name) != 0;
  if (room != Need::kPowerOff || must_stay_on || nodes_.record(node).is_off ||
      !power_.can_switch(node) || power_.is_switching(node) ||
      host.last_switched_off > clock_ - kSwitchOffAgainAfter) {
    return;
  }
  host.last_switched_off = clock_;
  update_hold(host);
  power_.force_off(node, "the room is too hot", now);
}

void HealthManager::update_drain(HostState& host) {
  const NodeId node = *host.node;
  const auto fault = std::ranges::find(host.saved.faults, Need::kDrain,
                                       [](const auto& entry) { return entry.second.reading.need; });
  const bool is_unfit = fault != host.saved.faults.end();
  if (is_unfit || !host.is_connected || host.is_pending()) host.last_unfit = clock_;
  if (!host.saved.drained_by_check.empty()) {
    if (clock_ - host.last_unfit < config_.health.return_after) return;
    log_for(host, std::string(cut(host.saved.drained_by_check, ' ').first),
            "returned to service, as its checks pass");
    host.saved.drained_by_check.clear();
    save(host);
    if (!nodes_.record(node).drained_by) state_.edit_node(host.name).drained_for.reset();
    host.was_returned = true;
    return;
  }
  if (!is_unfit || nodes_.record(node).drained_for || host.is_pending() || !host.is_connected)
    return;
  const Incident& incident = *incidents_.find(host.name, fault->first);
  if (!incident.is_gathered || incident.members.size() > cap()) return;
  // Nodes that are merely the last to see a shared cause go are left alone too.
  const Duration lag = 2 * config_.health.checks.every + config_.health.gather;
  if (incident.all_ever.size() > cap() && clock_ - incident.last_wide < lag) return;
  const auto drained = std::ranges::count_if(
      hosts_, [](const auto& entry) { return !entry.second.saved.drained_by_check.empty(); });
  if (static_cast<std::size_t>(drained) >= cap()) return;
  const Reading& reading = fault->second.reading;
  nodes_.drain(node, fmt::format("{}: {}", reading.name(), reading.message), std::nullopt);
  host.saved.drained_by_check = fault->first;
  save(host);
  log_for(host, reading.check, "drained: " + reading.message);
}

/// Says whether the node has more to offer than it had.
bool HealthManager::update_hold(HostState& host) {
  std::string held_for;
  if (host.saved.heat != Need::kNothing) held_for = "held, as it is too hot";
  // One that is off must be let boot, and is checked again when it has.
  for (const auto& [key, fault] : host.saved.faults) {
    if (held_for.empty() && host.is_connected && fault.reading.need != Need::kNothing)
      held_for = fmt::format("held, for {}: {}", fault.reading.name(), fault.reading.message);
  }
  const bool only_waits = held_for.empty() && host.is_pending();
  if (only_waits) held_for = "waiting for its checks";
  std::uint32_t most_gpus = UINT32_MAX;
  if (const auto fault = host.saved.faults.find(std::string(health::kGpus));
      fault != host.saved.faults.end())
    most_gpus = static_cast<std::uint32_t>(
        std::clamp<std::int64_t>(fault->second.reading.value.value_or(0), 0, model::kMaxGpus));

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

bool HealthManager::is_worth_rebooting(const HostState& host, const std::string& key,
                                       const Reading& fault) const {
  const Duration wait = *config_.health.reboot_after;
  const Incident& incident = *incidents_.find(host.name, key);
  if (!fault.wants_reboot || !incident.is_gathered || incident.members.size() > cap() ||
      clock_ - std::max(incident.last_wide, incident.last_joined) < wait) {
    return false;
  }
  if (fault.check == "node") return !nodes_.at(*host.node).is_heard_by_witnesses;
  if (!host.is_connected || host.is_pending() || nodes_.machine().used(*host.node).cpus != 0)
    return false;
  // While the server is down, a node would only hang again as it boots.
  return fault.check != health::kMountHang || is_reached_by_any(fault.subject);
}

bool HealthManager::is_reached_by_any(const std::string& mount) const {
  return std::ranges::any_of(hosts_, [&](const auto& host) {
    const Reading* seen = host.second.reading(health::kSpace, mount);
    return host.second.is_connected && seen != nullptr && is_known(seen->status);
  });
}

/// A job waits out the outage of a server, and leaves a node that is alone in not reaching one.
std::map<JobId, Pacer::Wanted> HealthManager::review_stalls(Instant now) {
  constexpr Duration kMoveAfter = 5min;
  std::map<JobId, Pacer::Wanted> stalled;
  for (const auto& [name, host] : hosts_) {
    for (const auto& [id, mount] : host.stalled_jobs) {
      const model::Job* job = state_.find_live(id);
      if (!host.is_connected || job == nullptr || job->state == model::JobState::kEnding ||
          !holds_nodes(job->state) || !held_position(*job, name))
        continue;
      const std::string outage = fmt::format("{} gets no answer from {}", name, clipped(mount));
      const model::Pacing& pacing = job->attempt().pacing;
      if (pacing.pace == model::Pace::kStalled && now - pacing.since >= kMoveAfter &&
          is_reached_by_any(mount)) {
        attempts_.move_off(
            id, {{model::Cause::kNodeFailure, outage + ", which other hosts reach"}, {name}}, now);
      }
      stalled[id] = {model::Pace::kStalled, std::string(health::kMountHang), outage,
                     config_.health.checks.unnoticed_hang()};
    }
  }
  return stalled;
}

void HealthManager::update_reboot(HostState& host, Instant now) {
  const config::HealthConfig& settings = config_.health;
  const NodeId node = *host.node;
  const Duration since_last = now - host.saved.last_reboot;
  // Where Power has given up, it has said so.
  if (!settings.reboot_after || !nodes_.at(node).power.trouble.empty() ||
      !power_.can_switch(node) || power_.is_switching(node) || nodes_.record(node).drained_by ||
      host.saved.heat != Need::kNothing || std::chrono::abs(since_last) < *settings.reboot_after) {
    return;
  }
  const auto fault = std::ranges::find_if(host.saved.faults, [&](const auto& entry) {
    return is_worth_rebooting(host, entry.first, entry.second.reading);
  });
  if (fault == host.saved.faults.end()) return;
  const Reading reading = fault->second.reading;
  // A node that was given up on gets new tries only from an administrator, and not with time.
  if (host.saved.reboots <= settings.max_reboots && since_last > kForgetRebootsAfter)
    host.saved.reboots = 0;
  if (host.saved.reboots > settings.max_reboots || settings.max_reboots == 0) return;
  if (host.saved.reboots == settings.max_reboots) {
    log_for(host, reading.check,
            fmt::format("given up after {}: {}; muster resume allows more",
                        count_of(host.saved.reboots++, "power cycle"), reading.message),
            Level::kAlert);
    return save(host);
  }
  const auto others = std::ranges::count_if(hosts_, [&](const auto& other) {
    return other.first != host.name &&
           std::chrono::abs(now - other.second.saved.last_reboot) < kRebootWindow;
  });
  if (static_cast<std::size_t>(others) >= cap()) return;
  ++host.saved.reboots;
  host.saved.last_reboot = now;
  save(host);
  power_.force_off(node, reading.message, now);
}

}  // namespace muster::controller
