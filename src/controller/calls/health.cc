// The calls about health and the operations log.
#include <fmt/core.h>

#include <algorithm>

#include "controller/calls/job_page.h"
#include "controller/cluster.h"

namespace muster::controller {

void Cluster::on_health(const std::string& host, const protocol::HealthStatus& health,
                        Instant now) {
  if (health_.on_health(host, health, now)) needs_pass_ = true;
}

void Cluster::on_pace_failed(const std::string& host, const protocol::PaceFailed& failed, Instant) {
  health_.on_pace_failed(host, failed);
}

Result<protocol::HealthReport> Cluster::on(const Caller&, const protocol::ShowHealth&,
                                           Instant) const {
  return protocol::HealthReport{health_.hosts(), config_.health.parts};
}

Result<protocol::Done> Cluster::on(const Caller& caller, const protocol::AddNote& call,
                                   Instant now) {
  constexpr std::size_t kMostNoteBytes = 4096;

  if (trim(call.text).empty() || call.text.size() > kMostNoteBytes)
    return fail({.cause = fmt::format("a note has 1 to {} bytes", kMostNoteBytes)});
  if (call.at > now) return fail({.cause = "a note cannot be dated in the future"});
  const Strings hosts = config_.agent_hosts();
  const std::set<std::string> named(call.nodes.begin(), call.nodes.end());
  for (const std::string& name : named) {
    if (std::ranges::count(hosts, name) == 0)
      return fail({fmt::format("there is no node '{}'", name), "", "muster nodes lists them"});
  }
  const std::string& part = call.failed_part;
  if (!part.empty() && part != "node" && part != "module" &&
      std::ranges::count(config_.health.parts, part, &protocol::PartBatch::name) == 0) {
    return fail({.cause = fmt::format("there is no part '{}'", part),
                 .remedy = "declare it with [[part]] in muster.toml"});
  }
  state_.log({.at = call.at.value_or(now),
              .topic = "note",
              .nodes = {named.begin(), named.end()},
              .text = call.text,
              .by = caller.user,
              .failed_part = part,
              .failures = part.empty() ? 0 : std::clamp(call.failures, 1U, 10'000U)});
  return protocol::Done{1};
}

Result<protocol::Done> Cluster::on(const Caller&, const protocol::CheckNodes& call, Instant) {
  const auto range = state_.resolve(call.job);
  if (!range) return fail(range.error());
  const model::Job* job = state_.find_live(range->own);
  protocol::Done done;
  if (job == nullptr) return done;
  for (const std::string& node : nodes_of(job->attempt())) {
    if (std::ranges::count(call.nodes, node) != 0 && health_.suspect(node, job->id)) ++done.count;
  }
  return done;
}

Result<protocol::EventPage> Cluster::on(const Caller&, const protocol::ListEvents& call,
                                        Instant) const {
  constexpr std::size_t kMostRead = 1000;
  const bool is_filtered = call.least != model::LogEntry::Level::kInfo || !call.topic.empty() ||
                           !call.node.empty() || call.since;
  const std::size_t most = std::clamp<std::size_t>(call.most, 1, kMostRead);
  const std::size_t wanted = is_filtered ? kMostRead : most;
  auto entries = state_.archive().log_between(call.after, call.before.value_or(INT64_MAX), wanted);
  if (!entries) return fail(unreadable(entries.error()));
  std::vector<model::LogEntry>& read = *entries;

  protocol::EventPage page;
  std::size_t bytes = 0;
  if (read.size() == wanted) page.more_before = read.back().id;
  for (model::LogEntry& entry : read) {
    if (page.entries.size() == most || bytes >= kPageBytes) {
      page.more_before = page.entries.back().id;
      break;
    }
    if (entry.is_at_least(call.least) && entry.at >= call.since &&
        (call.topic.empty() || entry.topic == call.topic) &&
        (call.node.empty() || std::ranges::count(entry.nodes, call.node) != 0)) {
      bytes += entry.text.size();
      for (const std::string& node : entry.nodes) bytes += node.size() + 2;
      page.entries.push_back(std::move(entry));
    }
  }
  return page;
}

}  // namespace muster::controller
