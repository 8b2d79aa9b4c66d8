// The calls about health and the operations log.
#include <fmt/core.h>

#include <algorithm>

#include "controller/cluster.h"

namespace muster::controller {

void Cluster::on_health(const std::string& host, const Health& health, Instant now) {
  if (care_.on_health(host, health, now)) needs_pass_ = true;
}

void Cluster::on_pace_failed(const std::string& host, const PaceFailed& failed, Instant) {
  care_.on_pace_failed(host, failed);
}

Result<client::HealthReport> Cluster::on(const Caller&, const client::ShowHealth&, Instant) const {
  return client::HealthReport{care_.hosts(), config_.care.parts};
}

Result<client::Done> Cluster::on(const Caller& caller, const client::AddNote& call, Instant now) {
  constexpr std::size_t kMostNoteBytes = 4096;
  if (!caller.is_admin) return only_for_admins("write in the log");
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
      std::ranges::count(config_.care.parts, part, &client::PartBatch::name) == 0) {
    return fail({.cause = fmt::format("there is no part '{}'", part),
                 .remedy = "declare it with [[part]] in muster.toml"});
  }
  books_.log({.at = call.at.value_or(now),
              .topic = "note",
              .nodes = {named.begin(), named.end()},
              .text = call.text,
              .by = caller.user,
              .failed_part = part,
              .failures = part.empty() ? 0 : std::clamp(call.failures, 1U, 10'000U)});
  return client::Done{1};
}

Result<client::Done> Cluster::on(const Caller& caller, const client::CheckNodes& call, Instant) {
  const auto ranges = own_jobs(caller, {call.job});
  if (!ranges) return fail(ranges.error());
  const store::JobRecord* job = books_.at_hand(ranges->front().own);
  client::Done done;
  if (job == nullptr) return done;
  for (const store::Seat& seat : job->seats) {
    if (std::ranges::count(call.nodes, seat.node) != 0 && care_.suspect(seat.node, job->id))
      ++done.count;
  }
  return done;
}

Result<client::EventPage> Cluster::on(const Caller&, const client::ListEvents& call,
                                      Instant) const {
  constexpr std::size_t kMostRead = 1000;
  const bool is_filtered = call.least != store::LogEntry::Level::kInfo || !call.topic.empty() ||
                           !call.node.empty() || call.since;
  const std::size_t most = std::clamp<std::size_t>(call.most, 1, kMostRead);
  const std::size_t wanted = is_filtered ? kMostRead : most;
  std::vector<store::LogEntry> read =
      books_.archive().log_between(call.after, call.before.value_or(INT64_MAX), wanted);

  client::EventPage page;
  if (read.size() == wanted) page.more_before = read.back().id;
  for (store::LogEntry& entry : read) {
    if (page.entries.size() == most) {
      page.more_before = page.entries.back().id;
      break;
    }
    if (entry.level >= call.least && entry.at >= call.since &&
        (call.topic.empty() || entry.topic == call.topic) &&
        (call.node.empty() || std::ranges::count(entry.nodes, call.node) != 0)) {
      page.entries.push_back(std::move(entry));
    }
  }
  return page;
}

}  // namespace muster::controller
