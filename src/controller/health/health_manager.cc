#include "controller/health/health_manager.h"

#include <fmt/core.h>

namespace muster::controller {
namespace {

using health::Status;

constexpr std::size_t kMostReadings = 512;
constexpr std::size_t kMostActions = 32;
constexpr std::size_t kMostReadingBytes = 600;
constexpr Duration kMostOffset = 20s;

/// A node is held this long for its failed jobs, if the cap keeps it from being drained.
constexpr Duration kBlackHoleHold = 10min;

health::Reading named(std::string check, health::Reading reading) {
  reading.check = std::move(check);
  return reading;
}

/// An unknown status is a separate fault, beside the one that was last known.
std::string key_of(const health::Reading& reading) {
  return reading.name() + (reading.status == Status::kUnknown ? "?" : "");
}

/// Whether the controller itself makes this reading. The others last while their agent is silent.
bool is_our_own(const health::Reading& reading) {
  return std::ranges::count(words("node monitor jobs start settings"), reading.check) != 0;
}

/// Where several faults could explain a failure, the one of the lowest rank is named.
int rank_of_clue(model::Cause cause) {
  using enum model::Cause;
  constexpr std::array kFirstToLast{kNodeFailure, kFabric, kDiskFull, kFilesystem, kGpu};
  return static_cast<int>(std::ranges::find(kFirstToLast, cause) - kFirstToLast.begin());
}

Instant within_reason(Instant at) {
  return {std::clamp<Duration>(at.since_epoch, 0ms, 10'000'000h)};
}

/// What muster.toml says, where that is far from what the node has found.
std::string misdeclared(const config::NodeConfig& node, const resource::Amounts& found,
                        const resource::Geometry& geometry) {
  Strings slips;
  const std::uint64_t cores = std::uint64_t{geometry.sockets} * geometry.cores_per_socket;
  if (node.declared.cpus > 0U && *node.declared.cpus <= (cores != 0 ? cores : found.cpus) / 2)
    slips.push_back(fmt::format("{} of its {} CPUs", *node.declared.cpus, found.cpus));
  const std::uint64_t mib = node.declared.memory_mib.value_or(found.memory_mib);
  if (mib < found.memory_mib / 2 || mib - mib / 10 > found.memory_mib)
    slips.push_back(fmt::format("{} MiB of memory, where it has {}", mib, found.memory_mib));
  return slips.empty() ? "" : "muster.toml gives it " + join(slips, " and ");
}

}  // namespace

const health::Reading* HealthManager::HostState::reading(std::string_view check,
                                                         std::string_view subject) const {
  const auto found = std::ranges::find_if(
      readings, [&](const Reading& one) { return one.check == check && one.subject == subject; });
  return found == readings.end() ? nullptr : &*found;
}

health::Need HealthManager::HostState::need_of(std::string_view check) const {
  const auto found = saved.faults.find(std::string(check));
  return found == saved.faults.end() ? Need::kNothing : found->second.reading.need;
}

bool HealthManager::HostState::is_pending() const {
  return is_connected && std::ranges::any_of(readings, [](const Reading& one) {
           return one.status == Status::kPending && one.need == Need::kHold;
         });
}

HealthManager::HealthManager(const config::Config& config, ClusterState& state, Nodes& nodes,
                             Attempts& attempts, Power& power)
    : config_(config), state_(state), nodes_(nodes), attempts_(attempts), power_(power) {
  attempts_.on_released = [this](const model::Job& job, Instant now) { on_attempt_over(job, now); };
  configure();
}

void HealthManager::configure() {
  std::map<std::string, HostState> known = std::exchange(hosts_, {});
  for (const std::string& name : config_.health.is_on ? config_.agent_hosts() : Strings{}) {
    auto kept = known.extract(name);
    HostState& host = hosts_[name] =
        kept ? std::move(kept.mapped())
             : HostState{.name = name, .saved = state_.node(name).health, .last_heard = clock_};
    host.node = nodes_.find(name);
    for (const auto& [key, fault] : host.saved.faults) incidents_.raise(name, key, fault, clock_);
    if (const auto found = host.saved.faults.find("jobs");
        !kept && found != host.saved.faults.end())
      host.black_hole = found->second.reading;
    if (host.node) update_hold(host);
    send_watch(host);
  }
  for (const auto& [name, host] : known) {
    for (const auto& [key, fault] : host.saved.faults) incidents_.clear(name, key, clock_);
  }
}

void HealthManager::send_watch(const HostState& host) {
  if (!host.is_connected || !host.makes_checks) return;
  const config::NodeConfig node =
      host.node ? nodes_.at(*host.node).config : config::NodeConfig{.declared = {.cpus = 0}};
  const bool runs_jobs = node.declared.cpus != 0U;
  attempts_.send(host.name,
                 protocol::Watch{config_.health.checks.on(host.name, runs_jobs), runs_jobs,
                                 static_cast<std::uint32_t>(node.declared.gpus.value_or(0)),
                                 host.saved.heat >= Need::kSlow});
}

void HealthManager::on_hello(const std::string& name, const protocol::Hello& hello, Instant now) {
  const auto found = hosts_.find(name);
  if (found == hosts_.end()) return;
  HostState& host = found->second;
  host.is_connected = true;
  host.makes_checks = hello.health.has_value();
  host.times_off = host.saved.faults.contains("clock-offset") ? 1 : 0;
  if (!host.saved.first_seen) {
    host.saved.first_seen = now;
    save(host);
  }
  send_watch(host);
  pacer_.remind(name);
  take(host, hello.health.value_or(protocol::HealthStatus{.sent = now}), now);
  if (host.node) update_hold(host);
}

void HealthManager::on_disconnected(const std::string& name, Duration quiet_for) {
  const auto found = hosts_.find(name);
  if (found == hosts_.end()) return;
  found->second.is_connected = false;
  found->second.last_heard = clock_ - quiet_for;
}

bool HealthManager::on_health(const std::string& name, const protocol::HealthStatus& health,
                              Instant now) {
  const auto found = hosts_.find(name);
  if (found == hosts_.end()) return false;
  HostState& host = found->second;
  const bool was_sound = host.saved.faults.empty();
  take(host, health, now);
  // A filling disk cannot wait for the next tick.
  const bool is_urgent = std::ranges::any_of(host.saved.faults, [](const auto& fault) {
    return fault.second.reading.need >= Need::kFreeze && !fault.second.is_announced;
  });
  if (is_urgent || (was_sound && !host.saved.faults.empty())) return react(now);
  return host.node && update_hold(host);
}

void HealthManager::take(HostState& host, const protocol::HealthStatus& health, Instant now) {
  const auto speed = [&] {
    const Reading* reading = host.reading(health::kSpeed);
    return reading != nullptr ? reading->value : std::nullopt;
  };
  const auto speed_before = speed();
  host.last_heard = clock_;
  host.readings = health.readings;
  host.readings.resize(std::min(host.readings.size(), kMostReadings));
  host.offset = within_reason(health.sent) - now;
  for (Reading& reading : host.readings) {
    for (std::string* text : {&reading.check, &reading.subject, &reading.message})
      text->resize(std::min(text->size(), kMostReadingBytes));

    if (!reading.clue) continue;
    reading.clue->at = within_reason(reading.clue->at) + -host.offset;

    reading.clue->text = reading.clue->text.substr(0, kMostReadingBytes);
  }
  // A single large offset may be only a delayed message.
  host.times_off = std::chrono::abs(host.offset) > kMostOffset ? host.times_off + 1 : 0;
  host.bytes_a_second = health.bytes_a_second;
  host.stalled_jobs = health.stalled_jobs;
  has_new_speeds_ = has_new_speeds_ || speed() != speed_before;

  for (const auto& [check, action] :
       std::span(health.actions).first(std::min(health.actions.size(), kMostActions))) {
    log_for(host, check.substr(0, kMostReadingBytes), action.substr(0, kMostReadingBytes));
  }
  const Reading* errors = host.reading(health::kMemoryErrors);
  if (errors != nullptr && errors->value > host.saved.corrected_errors) {
    host.saved.corrected_errors = errors->value;
    save(host);
  }
  update_faults(host);
}

void HealthManager::on_pace_failed(const std::string& name, const protocol::PaceFailed& failed) {
  if (const auto found = hosts_.find(name); found != hosts_.end()) {
    log_for(found->second, "jobs",
            fmt::format("job {} {}", number(failed.id.job),
                        failed.problem.substr(0, kMostReadingBytes)),
            Level::kAlert);
  }
}

bool HealthManager::on_tick(Duration period, Instant now) {
  clock_ += period;
  if (std::exchange(has_new_speeds_, false)) compare_speeds();
  for (auto& [name, host] : hosts_) {
    if (host.saved.drained_by_check != "jobs" && clock_ - host.black_hole_found > kBlackHoleHold)
      host.black_hole.reset();
    // The others change only with their readings.
    if (!is_current(host) || !host.saved.faults.empty() || host.slowness ||
        state_.node(name).drained_for) {
      update_faults(host);
    }
  }
  return react(now);
}

void HealthManager::compare_speeds() {
  constexpr std::size_t kLeastAlike = 3;
  constexpr double kLeastShare = 0.7;
  std::map<std::string, std::vector<std::pair<std::int64_t, HostState*>>> by_model;
  for (auto& [name, host] : hosts_) {
    const Reading* reading = host.reading(health::kSpeed);
    if (reading == nullptr || reading->value > 0) host.slowness.reset();
    if (reading != nullptr && reading->value > 0)
      by_model[reading->message].emplace_back(*reading->value, &host);
  }
  for (auto& [model, scores] : by_model) {
    if (scores.size() < kLeastAlike) continue;
    std::ranges::sort(scores);
    const std::size_t middle = scores.size() / 2;
    const auto usual = static_cast<double>(scores[middle].first);
    for (const auto& [score, host] : scores) {
      const double share = static_cast<double>(score) / usual;
      if (share >= kLeastShare) break;
      host->slowness = named(
          std::string(health::kSpeed),
          health::failing(fmt::format("it runs at {:.0f}% of the speed of like nodes", 100 * share),
                          Need::kDrain));
    }
  }
}

bool HealthManager::is_stale(const HostState& host) const {
  return host.is_connected && host.makes_checks &&
         clock_ - host.last_heard > 3 * config_.health.checks.every + config_.lost_after;
}

std::vector<health::Reading> HealthManager::own_readings(const HostState& host) const {
  std::vector<Reading> own;
  const store::NodeRecord& record = state_.node(host.name);
  // Once it counts as dead it does so until it is back, however often it is switched.
  const bool is_expected_off =
      record.is_off || (host.node && (power_.is_switching(*host.node) ||
                                      nodes_.at(*host.node).power.failed_boots != 0));
  const bool is_taken_out_by_admin = record.drained_by || (record.is_off && !record.asleep_since);
  if (!host.is_connected && host.saved.first_seen && !is_taken_out_by_admin &&
      (host.saved.faults.contains("node") ||
       (clock_ - host.last_heard >= config_.lost_after && !is_expected_off))) {
    own.push_back(named("node", health::failing("it has stopped answering", Need::kNothing)));
    own.back().wants_reboot = true;
  }
  if (is_stale(host))
    own.push_back(
        {"monitor", "", Status::kUnknown, "its checks have stopped reporting", Need::kHold});
  if (host.is_connected && host.times_off >= 2) {
    own.push_back(
        named("clock-offset",
              health::warning(fmt::format("its clock is {} {} the controller's",
                                          format_duration(std::chrono::round<std::chrono::seconds>(
                                              std::chrono::abs(host.offset))),
                                          host.offset > 0ms ? "ahead of" : "behind"))));
  }
  if (host.node && record.hardware) {
    if (auto slip = misdeclared(nodes_.at(*host.node).config, *record.hardware, record.geometry);
        !slip.empty())
      own.push_back(named("settings", health::warning(std::move(slip))));
  }
  if (record.drained_for && !record.drained_by && !record.reboot &&
      host.saved.drained_by_check.empty())
    own.push_back(
        named("start", health::failing("drained: " + *record.drained_for, Need::kNothing)));
  if (host.slowness) own.push_back(*host.slowness);
  if (host.black_hole) own.push_back(*host.black_hole);
  std::erase_if(own, [&](const Reading& one) { return config_.health.checks.is_off(one.check); });
  return own;
}

void HealthManager::update_faults(HostState& host) {
  std::map<std::string, store::HealthRecord::Fault> faults;
  const bool is_heard = is_current(host);
  for (const auto& [key, fault] : host.saved.faults) {
    const Reading* latest = host.reading(fault.reading.check, fault.reading.subject);
    const bool is_unsettled = latest != nullptr && (!is_known(latest->status) ||
                                                    (key == health::kSpeed && !latest->value));
    if (!is_our_own(fault.reading) && (!is_heard || is_unsettled)) faults[key] = fault;
  }
  std::vector<Reading> readings = own_readings(host);
  if (is_heard) readings.insert(readings.end(), host.readings.begin(), host.readings.end());
  for (Reading& reading : readings) {
    if (reading.status == Status::kOk || reading.status == Status::kPending) continue;
    const std::string key = key_of(reading);
    faults[key].reading = std::move(reading);
  }

  bool has_changed = false;
  for (const auto& [key, fault] : host.saved.faults) {
    if (faults.contains(key)) continue;
    incidents_.clear(host.name, key, clock_);
    has_changed = true;
  }
  for (auto& [key, fault] : faults) {
    const auto before = host.saved.faults.find(key);
    const bool is_old = before != host.saved.faults.end();
    incidents_.raise(host.name, key, fault, clock_);
    fault.is_announced = incidents_.find(host.name, key)->announced >= fault.reading.need;
    has_changed = has_changed || !is_old || before->second.reading.need != fault.reading.need ||
                  before->second.is_announced != fault.is_announced;
  }
  host.saved.faults = std::move(faults);
  if (has_changed) save(host);
}

void HealthManager::before_marking(const protocol::MarkNodes& call, UserId by, Instant now) {
  using Mark = protocol::MarkNodes::Mark;
  const bool resumes = call.mark == Mark::kResumed;
  const std::string action = resumes                       ? "resumed"
                             : call.mark == Mark::kDrained ? "drained"
                                                           : "declared off";
  state_.log({.at = now,
              .topic = "admin",
              .nodes = call.nodes,
              .text = call.reason.empty() ? action : action + ": " + call.reason,
              .by = by});
  for (const std::string& name : call.nodes) {
    const auto found = hosts_.find(name);
    if (found == hosts_.end() || (!resumes && call.reason.empty())) continue;
    HostState& host = found->second;
    const std::string drained_by_check = std::exchange(host.saved.drained_by_check, "");
    if (resumes) host.saved.reboots = 0;
    save(host);
    if (!resumes) continue;
    // An administrator who ends their own drain may never have seen the faults, so none is
    // forgiven.
    protocol::Recheck recheck;
    const bool has_seen_faults = !drained_by_check.empty() || !state_.node(name).drained_for;
    for (Reading& reading : host.readings) {
      if (!has_seen_faults || reading.status == Status::kOk || reading.status == Status::kPending)
        continue;
      recheck.forgiven.push_back(reading.name());
      reading = {reading.check, reading.subject, Status::kPending, "checking again", Need::kHold};
    }
    host.black_hole.reset();
    black_holes_.forget(name);
    if (host.makes_checks) attempts_.send(name, recheck);
    update_faults(host);
    update_hold(host);
  }
}

bool HealthManager::suspect(const std::string& name, JobId job) {
  const auto found = hosts_.find(name);
  if (found == hosts_.end()) return false;
  HostState& host = found->second;
  if (host.last_suspected > clock_ - std::max<Duration>(config_.health.checks.every, 10s))
    return false;
  host.last_suspected = clock_;
  log_for(host, "launch", fmt::format("job {} had to do without it, so it is checked", number(job)),
          Level::kWarning);
  if (host.makes_checks) attempts_.send(name, protocol::Recheck{});
  return true;
}

void HealthManager::on_attempt_over(const model::Job& job, Instant now) {
  pacer_.forget(job.id);
  const model::Attempt& attempt = job.attempt();
  if (attempt.stop != model::StopReason::kFinished || !attempt.status || !attempt.ended) return;
  if (const auto first = hosts_.find(attempt.allocation.front().node); first != hosts_.end()) {
    HostState& host = first->second;
    if (auto diagnosis = black_holes_.on_ended(job)) {
      host.black_hole = named("jobs", health::failing(std::move(*diagnosis), Need::kDrain));
      host.black_hole_found = clock_;
      update_faults(host);
      update_hold(host);
    }
  }
  if (attempt.status->ok()) return;

  std::multimap<int, model::event::FaultFound> faults;
  for (const std::string& node : nodes_of(attempt)) {
    const auto found = hosts_.find(node);
    if (found == hosts_.end()) continue;
    for (const Reading& reading : found->second.readings) {
      auto fault = reading.clue ? explain_with(job, node, *reading.clue) : std::nullopt;
      if (fault) faults.emplace(rank_of_clue(fault->cause), std::move(*fault));
    }
  }
  if (!faults.empty()) state_.apply(job.id, now, faults.begin()->second);
}

std::vector<protocol::CheckView> HealthManager::checks_of(const HostState& host) const {
  std::map<std::string, protocol::CheckView> checks;
  const bool is_heard = is_current(host);
  for (const Reading& one : host.readings) {
    checks[one.name()] = {one.name(), std::string(label(is_heard ? one.status : Status::kUnknown)),
                          (is_heard ? "" : "last heard: ") + one.message};
  }
  for (const auto& [key, fault] : host.saved.faults) {
    const Reading& one = fault.reading;
    if (!checks.contains(one.name()) || checks[one.name()].status == "ok")
      checks[one.name()] = {one.name(), std::string(label(one.status)), one.message};
  }
  std::vector<protocol::CheckView> views;
  views.reserve(checks.size());
  for (auto& [name, check] : checks) views.push_back(std::move(check));
  return views;
}

std::vector<protocol::NodeView> HealthManager::with_health(
    std::vector<protocol::NodeView> views) const {
  for (protocol::NodeView& view : views) {
    const auto found = hosts_.find(view.name);
    if (found == hosts_.end()) continue;
    const HostState& host = found->second;
    view.checks = checks_of(host);
    const Reading* temperature = host.reading(health::kTemperature);
    if (temperature != nullptr && host.is_connected) view.millidegrees = temperature->value;
    const std::string& held_for = nodes_.at(*host.node).held_for;
    if (held_for.empty() || state_.node(host.name).drained_for) continue;
    if (!contains(view.reason, held_for))
      view.reason += (view.reason.empty() ? "" : "; ") + held_for;
    if (view.state != "busy" && view.state != "idle") continue;
    const bool only_waits = nodes_.at(*host.node).is_being_checked;
    view.state = !only_waits ? "drained" : view.jobs.empty() ? "booting" : "busy";
  }
  return views;
}

std::vector<protocol::HostHealth> HealthManager::hosts() const {
  std::vector<protocol::HostHealth> all;
  for (const std::string& name : config_.agent_hosts()) {
    const auto found = hosts_.find(name);
    if (found == hosts_.end()) continue;
    const HostState& host = found->second;
    all.push_back({name, host.node.has_value(), checks_of(host), host.saved.first_seen,
                   host.saved.corrected_errors});
  }
  return all;
}

}  // namespace muster::controller
