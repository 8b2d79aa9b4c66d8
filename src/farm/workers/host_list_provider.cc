#include <fmt/core.h>

#include <algorithm>

#include "farm/workers/provider.h"

namespace muster::farm {
namespace {

using verdict::Cause;

constexpr Duration kFirstHostRetryDelay = 2s;
constexpr Duration kLongestHostRetryDelay = 5min;

/// Asks for every host of the plan. It calls a spare for each that fails, and retries absent and
/// lost hosts at growing intervals.
class HostListProvider final : public WorkerProvider {
 public:
  HostListProvider(Context farm, launch::Plan hosts)
      : WorkerProvider(
            std::move(farm), std::move(hosts),
            {.on_complete = [this](const auto&, const auto&) { request_first_hosts(); },
             .on_message = [this](HostId from,
                                  const wire::Message& message) { deliver(from, message); },
             .on_lost = [this](HostId host, const auto& how) { on_lost(host, how); },
             .on_request_answered =
                 [this](HostId host, bool has_joined) { on_request_answered(host, has_joined); }}),
        hosts_(plan().hosts.size()),
        called_(hosts_.size() - context().request.where.spares),
        awaited_(called_) {}

  void set_aside(WorkerId worker, bool is_aside) override {
    Host& host = at(host_of(worker));
    host.is_set_aside = is_aside;
    host.problem = {Cause::kNodeFailure, "it was set aside"};
    call_spare_for(host);
  }

  bool expects_more() const override { return awaited_ != 0; }

  std::optional<verdict::Judgement> tick(Duration now) override {
    now_ = now;
    announce_absences();
    bool has_hope = expects_more();
    bool has_worker = false;
    for (std::size_t i = 0; i < called_; ++i) {
      Host& host = hosts_[i];
      has_worker = has_worker || is_of_use(id_at<HostId>(i));
      // If no host has joined and each problem has a known remedy, the farm stops and says so.
      const bool is_worth_waiting = has_had_worker() || host.problem.advice.empty();
      has_hope = has_hope || (is_worth_waiting && (host.is_retrying || host.retry_at));
      if (!host.retry_at || now < *host.retry_at) continue;
      host.retry_at.reset();
      host.is_retrying = true;
      pool().retry_host(id_at<HostId>(i));
    }
    // Workers may stand idle while the scheduler waits to see what the other hosts can do.
    if (context().scheduler.assigned() != 0 || (has_worker && expects_more())) last_work_ = now;
    const bool is_out_of_time = now - last_work_ >= plan().roll_call.timeout;
    if (!is_out_of_time && (has_hope || has_worker || last_work_ == now)) return std::nullopt;
    return judge();
  }

  void shut_down(std::function<void()> on_gone) override {
    is_shut_down_ = true;
    for (std::size_t i = 0; i < called_; ++i) {
      const verdict::HostProblem& problem = pool().roll_call().problem_of(id_at<HostId>(i));
      if (hosts_[i].was_heard_of || problem.text.empty()) continue;
      unannounced_.push_back({plan().hosts[i].name, problem});
    }
    announce_absences();
    pool().shut_down(std::move(on_gone));
  }

 private:
  struct Host {
    bool was_heard_of = false;
    bool was_replaced = false;
    bool is_set_aside = false;
    bool is_retrying = false;
    int absences = 0;
    std::optional<Duration> retry_at;
    verdict::HostProblem problem;
  };

  Host& at(HostId id) { return hosts_[number(id)]; }
  bool is_of_use(HostId id) const { return worker_on(id) && !hosts_[number(id)].is_set_aside; }

  void request_first_hosts() {
    for (std::size_t i = 0; i < called_; ++i) pool().request_host(id_at<HostId>(i));
  }

  void on_request_answered(HostId id, bool has_joined) {
    Host& host = at(id);
    host.is_retrying = false;
    const bool is_first = !std::exchange(host.was_heard_of, true);
    if (is_first) --awaited_;
    if (!has_joined) {
      host.problem = pool().roll_call().problem_of(id);
      if (is_first) unannounced_.push_back({plan().name_of(id), host.problem});
      if (host.problem.cause == Cause::kLaunchConnect && !host.problem.is_bad_name)
        schedule_retry(host);
      return call_spare_for(host);
    }
    if (!is_first) context().say(fmt::format("{} has joined the farm", plan().name_of(id)));
    const std::uint32_t slots = context().request.slots_per_host;
    add_worker(id, slots != 0 ? slots : plan().hosts[number(id)].slots);
  }

  void on_lost(HostId id, const std::string& how) {
    Host& host = at(id);
    if (!remove_worker(id) || host.is_set_aside || is_shut_down_) return;
    context().say(
        fmt::format("{} was lost: {}; its tasks will run again", plan().name_of(id), how));
    host.problem = {Cause::kNodeFailure, "it was lost: " + how};
    schedule_retry(host);
    call_spare_for(host);
  }

  void schedule_retry(Host& host) {
    host.retry_at = now_ + std::min(kFirstHostRetryDelay * (1 << std::min(host.absences++, 8)),
                                    kLongestHostRetryDelay);
  }

  void call_spare_for(Host& host) {
    if (called_ == hosts_.size() || std::exchange(host.was_replaced, true)) return;
    ++awaited_;
    pool().request_host(id_at<HostId>(called_++));
  }

  /// Says nothing until a host has joined. If none does, the verdict names the absent ones.
  void announce_absences() {
    if (unannounced_.empty() || !has_had_worker()) return;
    for (const std::string& line : verdict::fold_problems(std::exchange(unannounced_, {}))) {
      context().say("going on without " + line);
    }
  }

  verdict::Judgement judge() const {
    std::vector<verdict::AbsentHost> absent;
    for (std::size_t i = 0; i < called_; ++i) {
      if (is_of_use(id_at<HostId>(i))) continue;
      verdict::HostProblem problem = hosts_[i].problem;
      if (problem.text.empty()) problem = pool().roll_call().problem_of(id_at<HostId>(i));
      if (problem.text.empty()) problem.text = "no answer";
      absent.push_back({plan().hosts[i].name, problem});
    }
    verdict::Judgement judgement{{.cause = Cause::kNodeFailure}, verdict::kExitMachinesFailed};
    if (!has_had_worker()) {
      judgement = verdict::judge_roll_call(absent, called_, [](const auto&) { return ""; });
      if (judgement.exit_code == verdict::kExitBadUsage) return judgement;
    }
    verdict::Verdict& verdict = judgement.verdict;
    verdict.summary = has_had_worker() ? "no host is left that can run the remaining tasks"
                                       : "no host could join the farm";
    verdict.evidence.clear();
    for (std::string& line : verdict::fold_problems(absent)) {
      verdict.evidence.push_back({std::move(line)});
    }
    verdict.advice = absent.empty() ? "" : absent.front().problem.advice;
    return judgement;
  }

  std::vector<Host> hosts_;
  std::size_t called_;  ///< The hosts after these are spares.
  std::size_t awaited_;
  std::vector<verdict::AbsentHost> unannounced_;
  Duration now_{};
  Duration last_work_{};
  bool is_shut_down_ = false;
};

}  // namespace

std::unique_ptr<WorkerProvider> host_list_provider(WorkerProvider::Context context,
                                                   launch::Plan plan) {
  return std::make_unique<HostListProvider>(std::move(context), std::move(plan));
}

}  // namespace muster::farm
