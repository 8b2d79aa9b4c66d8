#include "controller/power/power.h"

#include <fmt/core.h>

#include <algorithm>

#include "controller/state/usage.h"

namespace muster::controller {
namespace {

/// At most this many non-urgent commands run at once, since each is a process and BMCs are slow.
constexpr std::size_t kMostUnderWay = 16;

}  // namespace

void Power::configure(Instant now) {
  std::erase_if(under_way_, [&](const auto& entry) { return !nodes_.find(entry.first); });
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const auto node = id_at<NodeId>(i);
    PowerState& power = nodes_.at(node).power;
    if (!can_switch(node) && !under_way_.contains(nodes_.at(node).config.name)) {
      if (power.phase != Phase::kOn) enter(node, Phase::kOn, now);
    } else if (power.phase == Phase::kOn && nodes_.record(node).asleep_since) {
      // If it was never read back as off, it may still be halting.
      power.is_known = true;
      power.why = "it was idle";
      nodes_.record(node).is_off ? enter(node, Phase::kOff, now)
                                 : issue(node, Action::kShutDown, Phase::kGoingOff, now);
    }
  }
}

bool Power::can_switch(NodeId node) const {
  const config::NodeConfig& config = nodes_.at(node).config;
  return !config_.is_controller_host(config.name) &&
         (!config_.power.command.empty() || !config.bmc.empty());
}

bool Power::is_switching(NodeId node) const {
  const Phase phase = nodes_.at(node).power.phase;
  return phase != Phase::kOn && phase != Phase::kOff;
}

void Power::log(NodeId node, Level level, const std::string& text, Instant now) {
  state_.log({.at = now,
              .level = level,
              .topic = "power",
              .nodes = {nodes_.at(node).config.name},
              .text = text});
}

void Power::enter(NodeId node, Phase phase, Instant now) {
  nodes_.at(node).power.phase = phase;
  nodes_.at(node).power.since = now;
  nodes_.refresh(node);
}

void Power::issue(NodeId node, Action action, Phase phase, Instant now) {
  const std::string& name = nodes_.at(node).config.name;
  under_way_[name] = action;
  commands_.push_back({name, action});
  enter(node, phase, now);
}

void Power::force_off(NodeId node, const std::string& why, Instant now) {
  if (!can_switch(node)) return;
  PowerState& power = nodes_.at(node).power;
  if (power.phase == Phase::kOff) return;
  power.why = why;
  power.comes_back = true;
  issue(node, Action::kCut, Phase::kGoingOff, now);
}

void Power::restart(NodeId node, const std::string& why, Instant now) {
  if (under_way_.size() >= kMostUnderWay) return;
  PowerState& power = nodes_.at(node).power;
  power.why = why;
  power.comes_back = true;
  issue(node, Action::kShutDown, Phase::kGoingOff, now);
}

std::vector<std::string_view> Power::wants(const schedule::Decisions& decisions,
                                           Instant now) const {
  std::vector<std::string_view> wanted(nodes_.size());
  const auto is_near = [&](Instant start, std::size_t count) {
    return start - now <=
           config_.policy.boot_time + config_.power.stagger * static_cast<std::int64_t>(count);
  };
  for (const auto* slots : {&decisions.earmarks, &decisions.backfill_reservations}) {
    for (const schedule::Slot& slot : *slots) {
      if (!is_near(slot.at, slot.placement.size())) continue;
      for (const schedule::NodePlacement& share : slot.placement)
        wanted[number(share.node)] = "work is waiting for it";
    }
  }
  const auto& reservations = nodes_.scheduler().calendar.reservations();
  // Bookings that begin together share one stagger, and so their nodes are woken in sequence.
  std::map<Instant, std::size_t> waking;
  for (const schedule::Reservation& reservation : reservations)
    waking[reservation.from] += reservation.nodes.size();
  for (const schedule::Reservation& reservation : reservations) {
    if (reservation.is_maintenance() || reservation.until <= now ||
        !is_near(reservation.from, waking[reservation.from])) {
      continue;
    }
    for (const NodeId node : reservation.nodes) wanted[number(node)] = "it is booked";
  }
  return wanted;
}

bool Power::on_tick(const schedule::Decisions& decisions, Instant now) {
  std::optional<std::vector<std::string_view>> wanted;
  bool has_changed = false;
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const auto node = id_at<NodeId>(i);
    if (!can_switch(node)) continue;
    if (!wanted) wanted = wants(decisions, now);
    if (update(node, (*wanted)[i], now)) has_changed = true;
  }
  return has_changed;
}

/// Someone may be at work on a node that is drained, or in maintenance.
bool Power::may_sleep(NodeId node, Instant now) const {
  const Nodes::Node& one = nodes_.at(node);
  return config_.power.off_after && nodes_.is_open(node) && now >= one.power.stays_on_until &&
         nodes_.machine().used(node).cpus == 0 &&
         std::ranges::count(config_.power.keep_on, one.config.name) == 0 &&
         !nodes_.scheduler().calendar.has_maintenance(node, now, now + 1ms);
}

bool Power::update(NodeId node, std::string_view wanted_for, Instant now) {
  Nodes::Node& one = nodes_.at(node);
  PowerState& power = one.power;
  const store::NodeRecord& record = nodes_.record(node);
  const config::PowerRules& rules = config_.power;
  const bool may_issue = under_way_.size() < kMostUnderWay;

  if (power.phase == Phase::kOn) {
    // It may have been off since before Muster was set up.
    if (!power.is_known && rules.off_after && !record.is_off && may_issue) {
      power.is_known = true;
      issue(node, Action::kAsk, Phase::kBeingAsked, now);
    }
    if (!wanted_for.empty() || !may_sleep(node, now)) power.since = now;
    if (!rules.off_after || now - power.since < *rules.off_after || !may_issue) return false;
    power.why = "it was idle";
    state_.edit_node(one.config.name).asleep_since = now;
    issue(node, Action::kShutDown, Phase::kGoingOff, now);
    return true;
  }
  if (power.phase == Phase::kBooting && now - power.since >= rules.boot_limit) {
    on_failed_boot(node, "it did not come up in " + format_duration(rules.boot_limit), now);
    return true;
  }
  if (power.phase != Phase::kOff || !one.held_for.empty() || now < next_wake_) return false;

  if (record.drained_for) wanted_for = "";
  if (!record.hardware) wanted_for = "its hardware is not known yet";
  if (power.comes_back || !rules.off_after ||
      std::ranges::count(rules.keep_on, one.config.name) != 0)
    wanted_for = "it is meant to be on";
  const bool is_rebooting = record.reboot && record.reboot->has_begun;
  if (is_rebooting) wanted_for = "it is being rebooted";
  if (wanted_for.empty() || (record.drained_by && !is_rebooting)) return false;
  power.why = wanted_for;
  power.comes_back = false;
  next_wake_ = now + rules.stagger;
  end_sleep(node, now);
  issue(node, Action::kOn, Phase::kGoingOn, now);
  return true;
}

void Power::end_sleep(NodeId node, Instant now) {
  if (!nodes_.record(node).asleep_since) return;
  store::NodeRecord& record = state_.edit_node(nodes_.at(node).config.name);
  credit_sleep(*std::exchange(record.asleep_since, std::nullopt), now, config_, state_);
  record.is_off = false;
}

void Power::on_hello(NodeId node, Instant now) {
  PowerState& power = nodes_.at(node).power;
  power.is_known = true;
  if (power.phase == Phase::kGoingOff) return;
  if (power.phase == Phase::kBooting)
    log(node, Level::kInfo, "up, after " + format_duration(now - power.since), now);
  under_way_.erase(nodes_.at(node).config.name);
  end_sleep(node, now);
  power = {.stays_on_until = power.stays_on_until, .is_known = true};
  enter(node, Phase::kOn, now);
}

void Power::on_switched(NodeId node, Action action, const Result<bool>& is_on, Instant now) {
  // A later command, or the node's own Hello, has overtaken this one.
  const auto awaited = under_way_.find(nodes_.at(node).config.name);
  if (awaited == under_way_.end() || awaited->second != action) return;
  under_way_.erase(awaited);

  PowerState& power = nodes_.at(node).power;
  const std::string trouble =
      is_on ? fmt::format("it still reads as {}", *is_on ? "on" : "off") : is_on.error().text();
  if (action == Action::kOn) {
    if (is_on != true) return on_failed_boot(node, "it could not be switched on: " + trouble, now);
    log(node, Level::kInfo, "switched on, as " + power.why, now);
    return enter(node, Phase::kBooting, now);
  }
  if (is_on == false) {
    log(node, Level::kInfo, action == Action::kAsk ? "found off" : "switched off, as " + power.why,
        now);
    return on_off(node, now);
  }
  if (action == Action::kShutDown) return issue(node, Action::kCut, Phase::kGoingOff, now);
  if (action == Action::kCut || !is_on) {
    power.trouble = fmt::format("it could not be {}: {}",
                                action == Action::kCut ? "switched off" : "asked", trouble);
    log(node, Level::kAlert, power.trouble, now);
  }
  power.comes_back = false;
  if (action == Action::kCut) power.stays_on_until = now + 1h;
  state_.edit_node(nodes_.at(node).config.name).asleep_since.reset();
  enter(node, Phase::kOn, now);
}

void Power::on_off(NodeId node, Instant now) {
  const std::string& name = nodes_.at(node).config.name;
  store::NodeRecord& record = state_.edit_node(name);
  record.is_off = true;
  if (!record.asleep_since) record.asleep_since = now;
  if (record.reboot && record.reboot->has_begun) record.reboot->has_been_off = true;
  attempts_.give_up_on(node, name + " was switched off", now);
  enter(node, Phase::kOff, now);
}

void Power::on_failed_boot(NodeId node, const std::string& trouble, Instant now) {
  PowerState& power = nodes_.at(node).power;
  if (++power.failed_boots < config_.power.tries) {
    log(node, Level::kWarning, trouble + "; trying again", now);
    return force_off(node, trouble, now);
  }
  power.trouble = fmt::format("{} (tried {})", trouble, count_of(power.failed_boots, "time"));
  log(node, Level::kAlert, power.trouble + "; jobs will use other nodes", now);
  enter(node, Phase::kOn, now);
}

void Power::on_resumed(NodeId node, Instant now) {
  PowerState& power = nodes_.at(node).power;
  if (power.phase != Phase::kOn || !nodes_.is_down(node) || nodes_.machine().used(node).cpus != 0 ||
      (power.trouble.empty() && !nodes_.record(node).is_off)) {
    return;
  }
  power.trouble.clear();
  power.failed_boots = 0;
  force_off(node, "an administrator has resumed it", now);
}

}  // namespace muster::controller
