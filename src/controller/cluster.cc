#include "controller/cluster.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/overloaded.h"
#include "config/host_config.h"

namespace muster::controller {

Cluster::Cluster(config::Config config, const store::Archive& archive, store::Snapshot snapshot,
                 Instant now)
    : config_(std::move(config)),
      state_(archive, std::move(snapshot)),
      bookings_(config_, state_, nodes_, now) {
  start_afresh(now);
}

/// Fills a newly made scheduler from the cluster's state.
void Cluster::start_afresh(Instant now) {
  decisions_ = {};
  submitted_.recount();
  power_.configure(now);
  reboots_.configure();
  bookings_.publish();
  pending_.rebuild(now);
  needs_pass_ = true;
}

Result<void> Cluster::reconfigure(config::Config config, Instant now) {
  for (const protocol::NodeView& node : nodes_.views()) {
    if (!node.jobs.empty() &&
        std::ranges::count(config.nodes, node.name, &config::NodeConfig::name) == 0) {
      return fail({.cause = fmt::format("{} cannot be removed while jobs run on it", node.name),
                   .remedy = "drain it, and wait for them"});
    }
  }
  config_ = std::move(config);
  nodes_.configure();
  leases_.configure();
  health_.configure();
  start_afresh(now);
  return {};
}

protocol::HostSettings Cluster::settings_for(const std::string& host) const {
  const auto node = nodes_.find(host);
  return config::settings_for(config_, host, node ? &nodes_.at(*node).config : nullptr);
}

void Cluster::on_user_info(const schedule::UserInfo& user_info, Instant now) {
  const schedule::UserInfo* known = state_.users.find(user_info.user);
  if (known != nullptr && *known == user_info) return;
  const bool has_accounts = known != nullptr || state_.count(user_info.user) != 0;
  state_.users.edit(user_info.user) = user_info;
  if (!has_accounts) return bookings_.publish();
  nodes_.configure();
  leases_.configure();
  start_afresh(now);
}

void Cluster::on_switched(const PowerCommand& command, const Result<bool>& is_on, Instant now) {
  if (const auto node = nodes_.find(command.node))
    power_.on_switched(*node, command.action, is_on, now);
  needs_pass_ = true;
}

void Cluster::on_message(const std::string& host, const protocol::FromAgent& message, Instant now) {
  using namespace protocol;
  // A recollection has all that these others would have said.
  if (recovery_.awaits(host) && !std::holds_alternative<Hello>(message)) {
    if (const auto* recollection = std::get_if<Recollection>(&message))
      on_recollection(host, *recollection, now);
    return;
  }
  std::visit(Overloaded{
                 [&](const Hello& hello) { on_hello(host, hello, now); },
                 [&](const Heartbeat& heartbeat) {
                   leases_.on_heartbeat(host, heartbeat);
                   if (const auto node = nodes_.find(host)) nodes_.at(*node).load = heartbeat.load;
                 },
                 [&](const UsageSample& sample) {
                   if (const auto node = nodes_.find(host)) attempts_.on_sample(*node, sample, now);
                 },
                 [&](const Testimony& testimony) { leases_.on_testimony(host, testimony); },
                 [&](const Report& report) { on_report(host, report, now); },
                 [&](const StepRecords& steps) {
                   if (const auto node = nodes_.find(host)) attempts_.on_steps(*node, steps, now);
                 },
                 [&](const Thawed& thawed) {
                   if (const auto node = nodes_.find(host)) attempts_.on_thawed(*node, thawed, now);
                 },
                 [&](const CheckpointNews& news) {
                   if (const auto node = nodes_.find(host))
                     attempts_.on_checkpoint(*node, news, now);
                 },
                 [&](const HealthStatus& health) { on_health(host, health, now); },
                 [&](const PaceFailed& failed) { health_.on_pace_failed(host, failed); },
                 [&](const ConfigCopy& copy) { agents_[host].config_digest = copy.digest; },
                 [&](const Unsupported& answer) { on_unsupported(host, answer, now); },
                 [](const auto&) {},
             },
             message);
}

void Cluster::on_hello(const std::string& host, const protocol::Hello& hello, Instant now) {
  agents_[host] = {clipped(hello.version)};
  if (!recovery_.recalls(host, hello)) greet(host, hello, now);
}

void Cluster::on_recollection(const std::string& host, const protocol::Recollection& recollection,
                              Instant now) {
  recovery_.collect(host, recollection);
  if (is_recovering()) return;
  if (recovery_.finish_with(host, now)) start_afresh(now);
  greet(host, recollection.hello, now);
}

void Cluster::greet(const std::string& host, const protocol::Hello& hello, Instant now) {
  const auto node = nodes_.find(host);
  if (node) {
    // The sets of nodes that the queued jobs may use are then out of date.
    if (nodes_.set_capabilities(*node, hello.capabilities)) pending_.rebuild(now);
    power_.on_hello(*node, now);
    attempts_.on_hello(*node, hello, now);
  }
  leases_.on_hello(host, hello);
  if (node) attempts_.on_greeted(*node, now);
  health_.on_hello(host, hello, now);
  needs_pass_ = true;
}

void Cluster::on_report(const std::string& host, const protocol::Report& report, Instant now) {
  if (const auto node = nodes_.find(host)) attempts_.on_report(*node, report, now);
  needs_pass_ = needs_pass_ || report.outcome || report.failure;
}

void Cluster::on_disconnected(const std::string& host, Duration quiet_for, Instant now) {
  agents_.erase(host);
  health_.on_disconnected(host, quiet_for);
  leases_.on_disconnected(host);
  const auto node = nodes_.find(host);
  if (!node || !std::exchange(nodes_.at(*node).is_connected, false)) return;
  nodes_.at(*node).absent_for = quiet_for;
  nodes_.refresh(*node);
  if (nodes_.is_down(*node)) attempts_.on_down(*node, now);
  needs_pass_ = true;
}

void Cluster::on_old_agent(const std::string& host, Instant now) {
  constexpr Duration kUntilItsNextTry = 30s;
  const auto node = nodes_.find(host);
  if (!node || nodes_.at(*node).is_connected) return;
  if (std::exchange(nodes_.at(*node).old_agent_for, kUntilItsNextTry) > 0ms) return;
  nodes_.at(*node).absent_for = 0ms;
  nodes_.refresh(*node);
  state_.log({.at = now,
              .level = model::LogEntry::Level::kWarning,
              .topic = "release",
              .nodes = {host},
              .text = "its agent is of Muster 0.1, so it takes no jobs; those that it has are left "
                      "alone until it is upgraded"});
}

void Cluster::on_unsupported(const std::string& host, const protocol::Unsupported& answer,
                             Instant now) {
  state_.log({.at = now,
              .level = model::LogEntry::Level::kWarning,
              .topic = "release",
              .nodes = {host},
              .text = clipped(fmt::format("Muster there {}; upgrade it", describe(answer)))});
}

void Cluster::on_tick(Duration period, Instant now) {
  if (recovery_.on_tick(period, now)) start_afresh(now);
  if (is_recovering()) return;
  if (pending_.wake(now) || now >= decisions_.again_at) needs_pass_ = true;
  if (bookings_.on_tick(now)) needs_pass_ = true;
  if (health_.on_tick(period, now)) needs_pass_ = true;
  if (reboots_.review(now)) needs_pass_ = true;
  // Power never acts on an outdated pass, or a node could be switched off just as work has come for
  // it.
  is_power_due_ = needs_pass_;
  if (!needs_pass_ && power_.on_tick(decisions_, now)) needs_pass_ = true;
  attempts_.on_tick(now);
  capacity_.on_tick(period, now);
  check_silent_nodes(period, now);
  if (leases_.on_tick(period, now)) needs_pass_ = true;
}

void Cluster::check_silent_nodes(Duration period, Instant now) {
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const auto id = id_at<NodeId>(i);
    Nodes::Node& node = nodes_.at(id);
    if (node.is_connected) continue;
    if (node.old_agent_for > 0ms) {
      node.old_agent_for -= period;
      health_.on_disconnected(node.config.name, 0ms);
      continue;
    }
    const bool was_down = nodes_.is_down(id);
    node.absent_for += period;
    if (was_down || !nodes_.is_down(id)) continue;
    nodes_.refresh(id);
    if (nodes_.machine().used(id).cpus != 0) attempts_.on_down(id, now);
    needs_pass_ = true;
  }
}

void Cluster::follow_suspensions(Instant now) {
  for (const JobId id : decisions_.suspensions) attempts_.follow_suspension(id, now);
  // A suspended job that is to be requeued is thawed first, so that it can save its work.
  std::vector<JobId> changed = decisions_.suspensions;
  for (const JobId id : decisions_.preemptions) {
    if (nodes_.machine().suspensions().contains(id)) changed.push_back(id);
  }
  std::erase_if(changed, [&](JobId id) { return !nodes_.machine().running().contains(id); });
  if (!changed.empty()) health_.review_paces(changed, now);
}

void Cluster::run_pass(Instant now) {
  reboots_.review(now);
  const std::size_t queued = nodes_.scheduler().queue.size();
  decisions_ = schedule::run_pass(nodes_.scheduler(), now);
  bookings_.note_use(decisions_, now);
  for (const schedule::Slot& slot : decisions_.starts) attempts_.start(slot, now);
  const std::size_t running = nodes_.machine().running().size();
  for (const JobId id : decisions_.preemptions) attempts_.preempt(id, now);
  follow_suspensions(now);
  // Others may have waited for these to start, or the pass may have been cut short.
  needs_pass_ = nodes_.scheduler().queue.size() != queued - decisions_.starts.size() ||
                nodes_.machine().running().size() != running || !decisions_.suspensions.empty() ||
                (decisions_.was_cut_short && !decisions_.starts.empty());
  if (std::exchange(is_power_due_, false) && power_.on_tick(decisions_, now)) needs_pass_ = true;
}

}  // namespace muster::controller
