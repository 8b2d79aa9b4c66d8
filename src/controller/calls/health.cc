// The calls about health and the operations log.
#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "controller/calls/job_page.h"
#include "controller/cluster.h"

namespace muster::controller {
namespace {

/// `search` is in lower case.
bool has_words(const model::LogEntry& entry, std::string_view search) {
  if (search.empty()) return true;
  const std::string text =
      lower_case(fmt::format("{} {} {}", entry.topic, join(entry.nodes, " "), entry.text));
  return std::ranges::all_of(words(search), [&](auto word) { return contains(text, word); });
}

/// The entries that follow `call.before` in the call's order, whatever its filters.
Result<std::vector<model::LogEntry>> read_log(const store::Archive& archive,
                                              const protocol::ListEvents& call, std::size_t most) {
  if (!call.is_by_time)
    return archive.log_between(call.after, call.before.value_or(INT64_MAX), most)
        .map_error(unreadable);
  if (!call.before) return archive.log_before(kNever, 0, most).map_error(unreadable);
  const auto last = archive.log_between(*call.before - 1, *call.before + 1, 1);
  if (!last) return fail(unreadable(last.error()));
  if (last->empty())
    return not_found(fmt::format("the log has no entry {}", *call.before),
                     "list it from the start");
  return archive.log_before(last->front().at, *call.before, most).map_error(unreadable);
}

}  // namespace

void Cluster::on_health(const std::string& host, const protocol::HealthStatus& health,
                        Instant now) {
  if (health_.on_health(host, health, now)) needs_pass_ = true;
}

Result<protocol::HealthReport> Cluster::on(const Caller&, const protocol::ShowHealth&,
                                           Instant) const {
  return protocol::HealthReport{health_.hosts(), config_.health.parts};
}

Result<protocol::Done> Cluster::on(const Caller& caller, const protocol::AddNote& call,
                                   Instant now) {
  constexpr std::size_t kMostNoteBytes = 4096;
  constexpr std::size_t kDayBytes = 10;

  if (trim(call.text).empty() || call.text.size() > kMostNoteBytes)
    return fail({.cause = fmt::format("a note has 1 to {} bytes", kMostNoteBytes)});
  if (call.at > now) return fail({.cause = "a note cannot be dated in the future"});
  if (!call.day.empty() && call.day.size() != kDayBytes)
    return fail({.cause = "a note's day is written like 2031-03-09"});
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
              .failures = part.empty() ? 0 : std::clamp(call.failures, 1U, 10'000U),
              .day = call.day});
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
                           !call.nodes.empty() || call.since || !call.search.empty();
  const std::size_t most = std::clamp<std::size_t>(call.most, 1, kMostRead);
  const std::size_t wanted = is_filtered ? kMostRead : most;
  const auto names = expand_hosts(call.nodes);
  if (!names) return fail(names.error());
  const std::set<std::string> nodes(names->begin(), names->end());
  const auto is_named = [&](const std::string& node) { return nodes.contains(node); };
  const std::string search = lower_case(call.search);
  auto entries = read_log(state_.archive(), call, wanted);
  if (!entries) return fail(entries.error());
  std::vector<model::LogEntry>& read = *entries;

  protocol::EventPage page;
  std::size_t bytes = 0;
  if (read.size() == wanted) page.more_before = read.back().id;
  for (model::LogEntry& entry : read) {
    if (page.entries.size() == most || bytes >= kPageBytes) {
      page.more_before = page.entries.back().id;
      break;
    }
    if (entry.id > call.after && entry.is_at_least(call.least) && entry.at >= call.since &&
        (call.topic.empty() || entry.topic == call.topic) &&
        (nodes.empty() || std::ranges::any_of(entry.nodes, is_named)) && has_words(entry, search)) {
      bytes += entry.text.size();
      for (const std::string& node : entry.nodes) bytes += node.size() + 2;
      page.entries.push_back(std::move(entry));
    }
  }
  return page;
}

}  // namespace muster::controller
