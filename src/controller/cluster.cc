#include "controller/cluster.h"

#include <fmt/core.h>

#include <algorithm>

namespace muster::controller {

Cluster::Cluster(Config config, const store::Archive& archive, store::Snapshot snapshot,
                 Instant now)
    : config_(std::move(config)), books_(archive, std::move(snapshot)) {
  lobby_.fill(now);
}

Result<void> Cluster::reconfigure(Config config, Instant now) {
  for (const client::NodeView& node : nodes_.views()) {
    if (!node.jobs.empty() && std::ranges::count(config.nodes, node.name, &NodeConfig::name) == 0) {
      return fail({.cause = fmt::format("{} cannot be removed while jobs run on it", node.name),
                   .remedy = "drain it, and wait for them"});
    }
  }
  config_ = std::move(config);
  nodes_.configure();
  lobby_.fill(now);
  needs_pass_ = true;
  return {};
}

void Cluster::on_hello(const std::string& host, const Hello& hello, Instant now) {
  if (const auto node = nodes_.find(host)) runs_.on_hello(*node, hello, now);
  needs_pass_ = true;
}

void Cluster::on_report(const std::string& host, const Report& report, Instant now) {
  if (const auto node = nodes_.find(host)) runs_.on_report(*node, report, now);
  needs_pass_ = needs_pass_ || report.outcome.has_value();
}

void Cluster::on_disconnected(const std::string& host, Duration quiet_for, Instant now) {
  const auto node = nodes_.find(host);
  if (!node || !std::exchange(nodes_.at(*node).is_connected, false)) return;
  nodes_.at(*node).absent_for = quiet_for;
  nodes_.refresh(*node);
  if (nodes_.is_down(*node)) runs_.on_down(*node, now);
  needs_pass_ = true;
}

void Cluster::on_tick(Duration period, Instant now) {
  if (lobby_.wake(now)) needs_pass_ = true;
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const auto id = id_at<NodeId>(i);
    Nodes::Node& node = nodes_.at(id);
    if (node.is_connected) continue;
    const bool was_down = nodes_.is_down(id);
    node.absent_for += period;
    if (!nodes_.is_down(id) || nodes_.machine().used(id).cpus == 0) continue;
    const bool is_overdue =
        config_.requeue_after && node.absent_for >= config_.lost_after + *config_.requeue_after;
    if (!was_down) runs_.on_down(id, now);
    if (is_overdue) {
      runs_.give_up_on(
          id,
          fmt::format("{} was silent for {}", node.config.name, format_duration(node.absent_for)),
          now);
    }
    needs_pass_ = needs_pass_ || !was_down || is_overdue;
  }
}

void Cluster::run_pass(Instant now) {
  const schedule::Decisions decisions = schedule::run_pass(lobby_.queue(), nodes_.machine(), now);
  head_ = decisions.head ? std::optional(decisions.head->job) : std::nullopt;
  const std::size_t queued = lobby_.queue().size();
  for (const schedule::Slot& slot : decisions.starts) runs_.start(slot, now);
  needs_pass_ = lobby_.queue().size() != queued;  // Others may have waited for these to start.
}

bool Cluster::runs_job_of(const std::string& host, store::UserId user) const {
  return std::ranges::any_of(nodes_.machine().running(), [&](const auto& entry) {
    const store::JobRecord& job = *books_.at_hand(entry.first);
    return job.user == user && std::ranges::count(job.seats, host, &store::Seat::node) != 0;
  });
}

}  // namespace muster::controller
