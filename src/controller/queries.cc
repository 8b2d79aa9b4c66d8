// The calls that only ask.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/host_list.h"
#include "controller/cluster.h"
#include "request/job_text.h"

namespace muster::controller {
namespace {

using store::JobRecord;
using store::JobState;

/// Keeps a page's reply, and the time that it takes from the event loop, small.
constexpr std::size_t kPageJobs = 1000;
constexpr std::size_t kPageBytes = 2 * kMiB;

/// Says in one line why each job is as it is, at one moment.
class Reasons {
 public:
  Reasons(const Nodes& nodes, const Lobby& lobby, std::optional<JobId> head, Instant now)
      : nodes_(nodes), lobby_(lobby), head_(head), now_(now) {}

  client::JobView view(JobRecord job, const Caller& caller) {
    if (!caller.is_admin && caller.user != job.user) job.from_log = {};
    std::string reason = job.state == JobState::kPending   ? of_pending(job)
                         : job.state == JobState::kRunning ? of_running(job)
                                                           : best_finding(job).summary;
    return {std::move(job), std::move(reason)};
  }

 private:
  std::string of_pending(const JobRecord& job) {
    if (const schedule::Demand* demand = lobby_.queue().demand_of(job.id)) {
      const auto [entry, is_new] = of_demands_.try_emplace(demand);
      if (is_new) entry->second = of_queued(job, demand->shape);
      return entry->second;
    }
    if (job.request.held) {
      if (!job.finding.summary.empty()) return "held, as " + job.finding.summary;
      return job.is_held_by_admin ? "held by an administrator" : "held by its owner";
    }
    if (!job.unmet.empty()) {
      constexpr std::array kDeeds{"start", "succeed", "fail", "end"};
      return fmt::format(
          "waiting for job {} to {}{}", number(job.unmet[0].job.id),
          kDeeds.at(number(job.unmet[0].kind)),
          job.unmet.size() > 1 ? fmt::format(", and for {} more", job.unmet.size() - 1) : "");
    }
    if (job.request.begin > now_) {
      return "waiting for its start time, in " +
             format_duration(std::chrono::ceil<std::chrono::seconds>(*job.request.begin - now_));
    }
    if (!job.request.array_limit) return "about to join the queue";
    return fmt::format("its array runs at most {} at a time", *job.request.array_limit);
  }

  std::string of_queued(const JobRecord& job, const schedule::Shape& shape) const {
    if (!place(shape, nodes_.machine().empty_rooms())) {
      if (const auto possible = nodes_.check_possible(job); !possible)
        return possible.error().cause;
      Strings closed;
      for (std::size_t i = 0; i < nodes_.size(); ++i) {
        const auto node = id_at<NodeId>(i);
        if ((*shape.allowed)[i] && !nodes_.is_open(node))
          closed.push_back(nodes_.at(node).config.name);
      }
      return "waiting for nodes that are down or drained: " + fold_hosts(closed);
    }
    const auto rooms = nodes_.machine().rooms();
    if (place(shape, rooms)) {
      return head_ ? fmt::format("it would delay job {}, which is ahead of it", number(*head_))
                   : "about to start";
    }
    // What it lacks is the first thing without which it would fit.
    schedule::Shape less = shape;
    less.exclusive = false;
    if (place(less, rooms)) return "waiting for whole nodes";
    less.gpus_per_node = 0;
    if (place(less, rooms)) return "waiting for GPUs";
    less.memory_per_node_mib = less.memory_per_cpu_mib = 0;
    less.all_memory = false;
    return place(less, rooms) ? "waiting for memory" : "waiting for CPUs";
  }

  std::string of_running(const JobRecord& job) const {
    Strings silent;
    for (const store::Seat& seat : job.seats) {
      if (!seat.is_released && !nodes_.at(*nodes_.find(seat.node)).is_connected)
        silent.push_back(seat.node);
    }
    if (!silent.empty()) return "waiting to hear from " + fold_hosts(silent);
    if (job.stop == store::Stop::kNone)
      return job.is_launched ? "" : "its nodes are being prepared";
    return job.finding.summary.empty() ? "ending" : "ending, as " + job.finding.summary;
  }

  const Nodes& nodes_;
  const Lobby& lobby_;
  std::optional<JobId> head_;
  Instant now_;
  std::map<const schedule::Demand*, std::string> of_demands_;
};

/// The element that its owner would ask about: one that failed, or else one that waits.
std::optional<JobRecord> most_telling(const Books& books, const IdRange& range) {
  constexpr std::array kOrder{JobState::kFailed, JobState::kPending, JobState::kRunning,
                              JobState::kCancelled};
  const auto rank = [&](const JobRecord& job) {
    return std::ranges::find(kOrder, job.state) - kOrder.begin();
  };
  const bool none_failed = range.is_array() && books.array(range.own)->unsuccessful == 0;
  std::optional<JobRecord> best;
  for (JobId id = range.first; id <= range.last && (!best || rank(*best) > (none_failed ? 1 : 0));
       id = next(id)) {
    if (best && none_failed && books.at_hand(id) == nullptr) continue;
    auto job = books.job(id);
    if (job && (!best || rank(*job) < rank(*best))) best = std::move(job);
  }
  return best;
}

client::JobPage page_of_ended(const Books& books, Reasons reasons, const Caller& caller,
                              const client::ListJobs& call, Instant since) {
  client::JobPage page;
  const auto endings = books.endings_after({since, call.after}, call.user, kPageJobs);
  for (const store::Ending& ending : endings) {
    auto job = books.job(ending.job);
    if (!job) continue;
    job->events.clear();
    page.jobs.push_back(reasons.view(std::move(*job), caller));
  }
  if (endings.size() == kPageJobs) {
    page.more_after = endings.back().job;
    page.more_since = endings.back().at;
  }
  return page;
}

}  // namespace

Result<client::JobPage> Cluster::on(const Caller& caller, const client::ListJobs& call,
                                    Instant now) const {
  if (call.ended_since) {
    return page_of_ended(books_, {nodes_, lobby_, head_, now}, caller, call, *call.ended_since);
  }
  auto named = books_.resolve_all(call.jobs);
  if (!named) return fail(named.error());
  std::vector<IdRange> ranges = std::move(*named);
  const std::uint64_t last_id = number(books_.last_id());
  if (call.jobs.empty()) {
    ranges.push_back({.first = JobId{last_id - std::min(last_id, call.last.value_or(last_id)) + 1},
                      .last = books_.last_id()});
  }

  const bool with_history = call.with_history || !call.jobs.empty();
  Reasons reasons(nodes_, lobby_, head_, now);
  client::JobPage page;
  JobId id = std::min(call.after, books_.last_id());
  std::size_t seen = 0;
  std::size_t bytes = 0;
  for (const IdRange& range : ranges) {
    for (id = std::max(id, JobId{number(range.first) - 1}); id < range.last;) {
      if (++seen > kPageJobs || bytes > kPageBytes) {
        page.more_after = id;
        return page;
      }
      const auto next_at_hand = books_.jobs().upper_bound(id);
      if (!with_history && next_at_hand == books_.jobs().end()) break;
      id = with_history ? next(id) : next_at_hand->first;
      auto job = books_.job(id);
      if (!job || job->user != call.user.value_or(job->user) ||
          (!with_history && is_over(job->state)))
        continue;
      job->events.clear();
      bytes += weight_of(job->request) + job->seats.size() * sizeof(store::Seat);
      page.jobs.push_back(reasons.view(std::move(*job), caller));
    }
  }
  return page;
}

Result<client::Explanation> Cluster::on(const Caller& caller, const client::Explain& call,
                                        Instant now) const {
  const auto range = books_.resolve(call.job);
  if (!range) return fail(range.error());
  const auto job = most_telling(books_, *range);
  if (!job) return fail({.cause = "the job's record cannot be read"});
  client::Explanation explanation{.view = Reasons(nodes_, lobby_, head_, now).view(*job, caller)};
  Strings& details = explanation.details;
  if (range->is_array()) {
    const store::ArrayRecord array = *books_.array(range->own);
    details.push_back(fmt::format(
        "of the array's {}, {} completed, {} did not, and {} are not over",
        count_of(array.size, "element"), array.size - array.unfinished - array.unsuccessful,
        array.unsuccessful, array.unfinished));
  }
  if (job->state != JobState::kPending) return explanation;
  for (const request::Dependency& dependency : job->unmet)
    explanation.waits_for.push_back(dependency.job);
  if (job->request.begin > now && !job->request.held && job->unmet.empty())
    explanation.expected_start = job->request.begin;
  const schedule::Demand* demand = lobby_.queue().demand_of(job->id);
  if (demand == nullptr) return explanation;

  details.push_back(fmt::format("it is number {} of {} in the queue",
                                lobby_.queue().count_ahead(job->id) + 1, lobby_.queue().size()));
  const auto slot = forecast(lobby_.queue(), nodes_.machine(), now, job->id);
  schedule::NodeSet wanted = slot ? schedule::NodeSet(nodes_.size()) : *demand->shape.allowed;
  if (slot) {
    explanation.expected_start = slot->at;
    for (const schedule::Share& share : slot->placement) wanted[number(share.node)] = true;
  }
  bool any_unlimited = false;
  for (const auto& [id, holding] : nodes_.machine().running()) {
    const auto is_wanted = [&](const schedule::Share& share) {
      return bool{wanted[number(share.node)]};
    };
    if ((slot && holding.until > slot->at) || std::ranges::none_of(holding.placement, is_wanted))
      continue;
    explanation.waits_for.push_back(books_.at_hand(id)->name);
    any_unlimited = any_unlimited || holding.until == kNever;
  }
  if (!slot && any_unlimited)
    details.emplace_back("its start cannot be foreseen, as jobs in its way have no time limit");
  return explanation;
}

Result<request::Payload> Cluster::on(const Caller& caller, const client::ShowScript& call,
                                     Instant) const {
  const auto ranges = own_jobs(caller, {call.job});
  if (!ranges) return fail(ranges.error());
  auto payload = books_.payload(books_.job(ranges->front().first)->name.id);
  if (!payload)
    return fail({.cause = fmt::format("the script of job {} is no longer kept",
                                      format_job_name(call.job))});
  return std::move(*payload);
}

Result<client::Description> Cluster::on(const Caller&, const client::Describe&, Instant) const {
  client::Description described{config_.controller, {}, books_.last_id(), config_.max_jobs};
  for (const QueueConfig& queue : config_.queues) {
    described.queues.push_back({queue.name, queue.default_time, queue.max_time, queue.priority});
  }
  return described;
}

Result<client::NodeList> Cluster::on(const Caller&, const client::ListNodes&, Instant) const {
  return client::NodeList{nodes_.views()};
}

}  // namespace muster::controller
