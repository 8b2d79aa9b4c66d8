#include "controller/replay/replay.h"

#include <algorithm>

#include "controller/cluster.h"
#include "controller/replay/memory_archive.h"

namespace muster::controller {
namespace {

/// Nodes are always on, and nothing is mailed or run on the way.
config::Config for_replay(config::Config config) {
  config.power = {};
  config.health.is_on = false;
  config.policy.runs_only_when_booked = false;
  config.max_jobs = config.max_jobs_per_user = UINT32_MAX;
  for (config::NodeConfig& node : config.nodes) node.bmc.clear();
  return config;
}

/// It is never written to, so that ended jobs take no memory, and has one script for every job.
class ReplayArchive final : public MemoryArchive {
 public:
  store::Lookup<model::Payload> payload(JobId) const override { return model::Payload{"true"}; }
};

class Replay {
 public:
  Replay(config::Config config, Instant start)
      : now_(start), first_(start), cluster_(for_replay(std::move(config)), archive_, {}, start) {
    for (const config::NodeConfig& node : cluster_.config().nodes) {
      constexpr std::uint64_t kAmpleMemoryMib = 1ULL << 30;
      cluster_.on_hello(node.name, {"up", {*node.declared.cpus, kAmpleMemoryMib, 0}}, now_);
      cpus_ += *node.declared.cpus;
    }
  }

  ReplayScore run(std::span<const PastJob> jobs, Instant until) {
    for (Instant last_event = now_; now_ <= until;) {
      if (!ends_.empty() || !jobs.empty()) last_event = now_;
      if (now_ - last_event > kLongestLull) break;
      while (!ends_.empty() && ends_.begin()->first <= now_) end(ends_.begin()->second, false);
      play_nodes();
      for (; !jobs.empty() && jobs.front().submitted <= now_; jobs = jobs.subspan(1))
        submit(jobs.front());
      cluster_.on_tick(0ms, now_);
      while (cluster_.needs_pass()) {
        cluster_.run_pass(now_);
        play_nodes();
      }
      cluster_.on_saved();
      now_ = std::min({jobs.empty() ? kNever : jobs.front().submitted,
                       ends_.empty() ? kNever : ends_.begin()->first,
                       live_.empty() ? kNever : cluster_.next_pass()});
      if (now_ == kNever) break;
    }
    return finish(until);
  }

 private:
  /// Jobs that only the calendar keeps waiting are given up after this long.
  static constexpr Duration kLongestLull = 400 * 24h;

  struct Live {
    Instant submitted;
    Duration length{};
    Duration left{};
    protocol::AttemptId id;
    Instant since;
    std::string first_node;
    std::string group;
    std::uint64_t cpus = 0;
    bool is_frozen = true;  ///< Or not started: either way it does no work.
  };

  void leave_out(const std::string& why) {
    if (score_.left_out++ == 0) score_.why_left_out = why;
  }

  void submit(const PastJob& past) {
    cluster_.on_user_info(past.user_info, now_);
    protocol::Submit call{std::to_string(++tokens_), past.spec, {"true"}};
    const schedule::Policy& policy = cluster_.config().policy;
    if (policy.queue(call.spec.queue) == nullptr) call.spec.queue.clear();
    if (policy.qos(call.spec.qos) == nullptr) call.spec.qos.clear();
    call.spec.account = policy.group_for(past.user_info, call.spec.account);
    call.spec.workdir = "/";
    call.spec.requeue = true;
    call.spec.warning.reset();
    const auto submitted = cluster_.on(Caller{past.user_info.user}, std::move(call), now_);
    if (!submitted) return leave_out(submitted.error().cause);
    const auto limit = cluster_.state().live(submitted->id).spec().time_limit;
    const Duration length = std::min(past.length, limit.value_or(past.length));
    live_[submitted->id] = {now_, length, length};
    if (tokens_ % 256 == 0) cluster_.on_saved();
  }

  /// Plays the nodes' part.
  void play_nodes() {
    for (auto outbox = cluster_.take_outbox(); !outbox.empty(); outbox = cluster_.take_outbox()) {
      for (const auto& [node, message] : outbox) {
        if (const auto* start = std::get_if<protocol::StartAttempt>(&message)) {
          if (start->position != 0) cluster_.on_report(node, {start->id, true}, now_);
          if (start->position == 0) begin(*start);
        } else if (const auto* pace = std::get_if<protocol::SetPace>(&message)) {
          set_frozen(pace->id.job, pace->pace == model::Pace::kFrozen);
        } else if (const auto* stop = std::get_if<protocol::StopAttempt>(&message)) {
          const auto live = live_.find(stop->id.job);
          if (live != live_.end() && live->second.first_node == node) {
            end(stop->id.job, true);
          } else {
            cluster_.on_report(node, {stop->id, true, protocol::Outcome{.was_stopped = true}},
                               now_);
          }
        }
      }
    }
  }

  void begin(const protocol::StartAttempt& start) {
    Live& job = live_.at(start.id.job);
    job.id = start.id;
    job.first_node = start.allocation.front().node;
    job.group = cluster_.state().find_live(start.id.job)->attempt().group;
    job.cpus = 0;
    for (const model::NodeAllocation& part : start.allocation) job.cpus += part.resources.cpus;
    go_on(job);
  }

  void count_work(const Live& job, Instant until) {
    const double hours = static_cast<double>(job.cpus) * in_seconds(until - job.since) / 3600;
    score_.groups[job.group].cpu_hours += hours;
    cpu_hours_ += hours;
    last_ = until;
  }

  void pause(Live& job) {
    if (std::exchange(job.is_frozen, true)) return;
    ends_.erase({job.since + job.left, job.id.job});
    count_work(job, now_);
    job.left -= now_ - job.since;
  }

  void go_on(Live& job) {
    if (!std::exchange(job.is_frozen, false)) return;
    job.since = now_;
    ends_.emplace(now_ + job.left, job.id.job);
  }

  void set_frozen(JobId id, bool is_frozen) {
    const auto live = live_.find(id);
    if (live == live_.end() || live->second.first_node.empty()) return;
    if (is_frozen && !live->second.is_frozen) ++score_.preemptions;
    is_frozen ? pause(live->second) : go_on(live->second);
  }

  void end(JobId id, bool is_preempted) {
    Live& job = live_.at(id);
    pause(job);
    cluster_.on_report(
        std::exchange(job.first_node, ""),
        {job.id, true, protocol::Outcome{.status = ExitStatus{}, .was_stopped = is_preempted}},
        now_);
    if (is_preempted) {
      ++score_.preemptions;
      return;
    }
    const Duration wait = now_ - job.submitted - job.length;
    ++score_.jobs;
    score_.sum_wait += wait;
    score_.max_wait = std::max(score_.max_wait, wait);
    slowdowns_ += std::max(
        1.0, in_seconds(wait + job.length) / in_seconds(std::max<Duration>(job.length, 10s)));
    ++score_.groups[job.group].jobs;
    score_.groups[job.group].sum_wait += wait;
    if (2 * job.cpus >= cpus_) {
      ++score_.wide_jobs;
      score_.wide_sum_wait += wait;
      score_.wide_max_wait = std::max(score_.wide_max_wait, wait);
    }
    live_.erase(id);
  }

  ReplayScore finish(Instant until) {
    for (const auto& [at, id] : ends_) count_work(live_.at(id), std::min(until, at));
    for (const auto& [id, job] : live_) {
      if (job.first_node.empty()) leave_out("it never got to start");
    }
    if (score_.jobs != 0) score_.bounded_slowdown = slowdowns_ / static_cast<double>(score_.jobs);
    if (last_ > first_)
      score_.utilisation =
          cpu_hours_ * 3600 / static_cast<double>(cpus_) / in_seconds(last_ - first_);
    return std::move(score_);
  }

  Instant now_;
  Instant first_;
  Instant last_;
  ReplayArchive archive_;
  Cluster cluster_;
  std::uint64_t cpus_ = 0;
  std::uint64_t tokens_ = 0;
  std::map<JobId, Live> live_;
  std::set<std::pair<Instant, JobId>> ends_;
  double slowdowns_ = 0;
  double cpu_hours_ = 0;
  ReplayScore score_;
};

}  // namespace

ReplayScore replay(config::Config config, std::span<const PastJob> jobs, Instant until) {
  if (jobs.empty()) return {};
  return Replay(std::move(config), jobs.front().submitted).run(jobs, until);
}

}  // namespace muster::controller
