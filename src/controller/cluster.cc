#include "controller/cluster.h"

#include <fmt/core.h>

#include <algorithm>

namespace muster::controller {

Cluster::Cluster(Config config, const store::Archive& archive, store::Snapshot snapshot,
                 Instant now)
    : config_(std::move(config)),
      books_(archive, std::move(snapshot)),
      bookings_(config_, books_, nodes_, now) {
  start_afresh(now);
}

/// For a scheduler that has just been made anew.
void Cluster::start_afresh(Instant now) {
  decisions_ = {};
  power_.configure(now);
  bookings_.publish();
  lobby_.fill(now);
  needs_pass_ = true;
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
  care_.configure();
  start_afresh(now);
  return {};
}

void Cluster::on_person(const schedule::Person& person, Instant now) {
  const schedule::Person* known = books_.people.find(person.user);
  if (known != nullptr && *known == person) return;
  const bool has_accounts = known != nullptr || books_.count(person.user) != 0;
  books_.people.edit(person.user) = person;
  if (!has_accounts) return bookings_.publish();
  nodes_.configure();
  start_afresh(now);
}

void Cluster::on_switched(const PowerOrder& order, const Result<bool>& is_on, Instant now) {
  if (const auto node = nodes_.find(order.node))
    power_.on_switched(*node, order.action, is_on, now);
  needs_pass_ = true;
}

void Cluster::on_hello(const std::string& host, const Hello& hello, Instant now) {
  if (const auto node = nodes_.find(host)) {
    power_.on_hello(*node, now);
    runs_.on_hello(*node, hello, now);
  }
  care_.on_hello(host, hello, now);
  needs_pass_ = true;
}

void Cluster::on_report(const std::string& host, const Report& report, Instant now) {
  if (const auto node = nodes_.find(host)) runs_.on_report(*node, report, now);
  needs_pass_ = needs_pass_ || report.outcome.has_value();
}

void Cluster::on_disconnected(const std::string& host, Duration quiet_for, Instant now) {
  care_.on_disconnected(host, quiet_for);
  const auto node = nodes_.find(host);
  if (!node || !std::exchange(nodes_.at(*node).is_connected, false)) return;
  nodes_.at(*node).absent_for = quiet_for;
  nodes_.refresh(*node);
  if (nodes_.is_down(*node)) runs_.on_down(*node, now);
  needs_pass_ = true;
}

void Cluster::on_tick(Duration period, Instant now) {
  if (lobby_.wake(now) || now >= decisions_.again_at) needs_pass_ = true;
  if (bookings_.on_tick(now)) needs_pass_ = true;
  if (care_.on_tick(period, now)) needs_pass_ = true;
  // Never on an outdated pass, which could have a node switched off just as work has come for it.
  is_power_due_ = needs_pass_;
  if (!needs_pass_ && power_.on_tick(decisions_, now)) needs_pass_ = true;
  runs_.on_tick(now);
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const auto id = id_at<NodeId>(i);
    Nodes::Node& node = nodes_.at(id);
    if (node.is_connected) continue;
    const bool was_down = nodes_.is_down(id);
    node.absent_for += period;
    if (!was_down && nodes_.is_down(id)) {
      nodes_.refresh(id);
      needs_pass_ = true;
    }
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
    needs_pass_ = needs_pass_ || is_overdue;
  }
}

void Cluster::run_pass(Instant now) {
  const std::size_t queued = nodes_.scheduler().queue.size();
  decisions_ = schedule::run_pass(nodes_.scheduler(), now);
  bookings_.note_use(decisions_, now);
  for (const schedule::Slot& slot : decisions_.starts) runs_.start(slot, now);
  const std::size_t running = nodes_.machine().running().size();
  for (const JobId id : decisions_.evictions) runs_.preempt(id, now);
  // Others may have waited for these to start, or the pass may have been cut short.
  needs_pass_ = nodes_.scheduler().queue.size() != queued - decisions_.starts.size() ||
                nodes_.machine().running().size() != running ||
                (decisions_.was_cut_short && !decisions_.starts.empty());
  if (std::exchange(is_power_due_, false) && power_.on_tick(decisions_, now)) needs_pass_ = true;
}

Result<client::Booked> Cluster::on(const Caller& caller, const client::Book& call, Instant now) {
  needs_pass_ = true;
  return bookings_.book(caller, call, now);
}

Result<client::Done> Cluster::on(const Caller& caller, const client::Unbook& call, Instant now) {
  needs_pass_ = true;
  return bookings_.cancel(caller, call.id, now);
}

bool Cluster::runs_job_of(const std::string& host, store::UserId user) const {
  return std::ranges::any_of(nodes_.machine().running(), [&](const auto& entry) {
    const store::JobRecord& job = *books_.at_hand(entry.first);
    return job.user == user && std::ranges::count(job.seats, host, &store::Seat::node) != 0;
  });
}

}  // namespace muster::controller
