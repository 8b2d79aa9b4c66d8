#include "controller/jobs/recovery.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"

namespace muster::controller {

Result<void> Recovery::admit(const protocol::Hello& hello) const {
  const store::ClusterRecord& own = state_.cluster();
  const protocol::QueueIdentity& served = hello.queue;
  if (state_.is_before_restore(served.epoch)) return {};
  if (!served.cluster.empty() && served.cluster != own.id)
    return fail({.cause = "it has served another queue than this one"});
  const auto is_unknown = [&](const protocol::Report& held) {
    return held.id.job > state_.last_id();
  };
  if (served.epoch > own.epoch || served.last_job > state_.last_id() ||
      std::ranges::any_of(hello.attempts, is_unknown))
    return fail({.cause = "it has served a later state of the queue than this one"});
  return {};
}

bool Recovery::recalls(const std::string& host, const protocol::Hello& hello) {
  recalled_.erase(host);
  if (!is_collecting() && !state_.is_before_restore(hello.queue.epoch)) return false;
  recalled_.insert(host);
  attempts_.send(host, protocol::Recall{});
  return true;
}

void Recovery::collect(const std::string& host, const protocol::Recollection& recollection) {
  heard_.insert(host);
  highest_ = std::max(highest_, recollection.hello.queue.last_job);
  for (const protocol::StartAttempt& start : recollection.held) keep_latest({start});
  for (const protocol::PastAttempt& past : recollection.past) {
    highest_ = std::max(highest_, past.id.job);
    if (state_.find_live(past.id.job) == nullptr) continue;
    keep_latest({{.id = past.id, .allocation = past.allocation, .allocated = past.allocated},
                 past.outcome});
  }
}

void Recovery::keep_latest(Found found) {
  highest_ = std::max(highest_, found.start.id.job);
  const auto [kept, is_new] = found_.try_emplace(found.start.id.job, found);
  const auto rank = [](const Found& one) {
    return std::pair(one.start.id.attempt, one.outcome.has_value());
  };
  if (rank(found) > rank(kept->second)) kept->second = std::move(found);
}

bool Recovery::adopt(const Found& found, Instant now) {
  const protocol::StartAttempt& start = found.start;
  const JobId id = start.id.job;
  std::set<std::string> names;
  const auto is_usable = [&](const model::NodeAllocation& part) {
    return nodes_.find(part.node) && names.insert(part.node).second;
  };
  if (!std::ranges::all_of(start.allocation, is_usable)) return false;

  const Instant started = std::clamp(start.allocated, Instant{}, now);
  const auto job = state_.job(id);
  if (!job) {
    if (job.error().kind != Error::Kind::kNotFound || !start.is_whole() || state_.resolve({id}))
      return false;
    model::JobSpec spec = start.spec;
    spec.requeue = false;  // Its environment is not kept on the node.
    spec.continuations = 0;
    spec.checkpoint.reset();
    state_.add_unknown(id, start.user, std::move(spec), started);
  } else if (start.id.attempt <= job->last_attempt) {
    const bool settles_it =
        found.outcome && start.id == attempt_id(*job) && holds_nodes(job->state);
    if (settles_it) attempts_.settle(id, *found.outcome, now);
    return settles_it;
  } else if (!state_.recall(*job)) {
    return false;
  }
  attempts_.adopt(start.id, start.allocation, started);
  if (found.outcome) attempts_.settle(id, *found.outcome, now);
  return true;
}

/// Jobs that were submitted after the backup and never started are known to nobody. There cannot
/// have been more than `max_jobs` of them.
void Recovery::skip_ids() {
  constexpr std::uint64_t kHighestLikelyId = 1ULL << 53;
  const std::uint64_t known =
      std::min(number(std::max(highest_, state_.last_id())), kHighestLikelyId);
  state_.skip_ids_to(JobId{known + config_.max_jobs});
}

std::size_t Recovery::adopt_all(const std::function<bool(const Found&)>& is_wanted, Instant now) {
  std::size_t count = 0;
  for (const auto& [id, found] : std::exchange(found_, {})) {
    if (id <= state_.last_id() && !found.start.allocation.empty() && is_wanted(found) &&
        adopt(found, now))
      ++count;
  }
  return count;
}

Strings Recovery::missing_nodes() const {
  Strings missing;
  for (const config::NodeConfig& node : config_.nodes) {
    if (!heard_.contains(node.name) && !state_.node(node.name).is_off) missing.push_back(node.name);
  }
  return missing;
}

void Recovery::stop_collecting(Instant now) {
  store::ClusterRecord& cluster = state_.edit_cluster();
  cluster.is_recovering = false;
  cluster.unheard = missing_nodes();
  for (const std::string& host : config_.agent_hosts()) state_.edit_node(host).terms.clear();
  // A job that was about to be launched at the time of the backup probably was.
  for (const auto& [id, running] : nodes_.machine().running())
    state_.apply(id, now, model::event::Launched{});
  skip_ids();
  cluster.last_restored = state_.last_id();
  const std::size_t adopted = adopt_all([](const Found&) { return true; }, now);
  state_.log({.at = now,
              .topic = "restore",
              .text = fmt::format("the nodes had news of {} since the backup; the next job is {}",
                                  count_of(adopted, "job"), number(next(state_.last_id())))});
  // What they said may be out of date by now.
  for (const std::string& host : recalled_) attempts_.send(host, protocol::Recall{});
  if (cluster.unheard.empty()) return;
  state_.log(
      {.at = now,
       .level = model::LogEntry::Level::kAlert,
       .topic = "restore",
       .nodes = cluster.unheard,
       .text = fmt::format("not heard since the restore, so the backup's jobs wait; start the "
                           "agent there, or if it is off, say muster drain --off {}",
                           fold_hosts(cluster.unheard))});
}

bool Recovery::stop_waiting_for(const std::function<bool(const std::string&)>& is_settled) {
  if (std::ranges::none_of(state_.cluster().unheard, is_settled)) return false;
  std::erase_if(state_.edit_cluster().unheard, is_settled);
  return state_.cluster().unheard.empty();
}

bool Recovery::finish_with(const std::string& host, Instant now) {
  recalled_.erase(host);
  if (highest_ > state_.last_id()) skip_ids();
  // If an attempt's first node has reported without it, it is over, and is ended as stale.
  const auto may_be_current = [&](const Found& found) {
    const std::string& first = found.start.allocation.front().node;
    return first == host || std::ranges::count(state_.cluster().unheard, first) != 0;
  };
  const bool has_adopted = adopt_all(may_be_current, now) != 0;
  return stop_waiting_for([&](const std::string& node) { return node == host; }) || has_adopted;
}

bool Recovery::on_tick(Duration period, Instant now) {
  if (!is_collecting()) {
    return stop_waiting_for(
        [this](const std::string& node) { return !nodes_.find(node) || state_.node(node).is_off; });
  }
  // Only an agent can say how far the ids had come.
  if (heard_.empty()) return false;
  waited_ += period;
  if (waited_ < config_.lost_after / 2 && !missing_nodes().empty()) return false;
  stop_collecting(now);
  return true;
}

}  // namespace muster::controller
