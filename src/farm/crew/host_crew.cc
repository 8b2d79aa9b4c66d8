#include <fmt/core.h>

#include <algorithm>

#include "farm/crew/crew.h"
#include "launch/fleet.h"
#include "os/self.h"

namespace muster::farm {
namespace {

using verdict::Cause;

constexpr Duration kFirstRecallDelay = 2s;
constexpr Duration kLongestRecallDelay = 5min;

class HostCrew final : public Crew {
 public:
  HostCrew(Surroundings surroundings, launch::Plan plan)
      : around_(std::move(surroundings)),
        plan_(std::move(plan)),
        hosts_(plan_.hosts.size()),
        called_(hosts_.size() - around_.request.where.spares),
        awaited_(called_),
        fleet_(around_.loop, around_.children, plan_, around_.job,
               {.on_complete =
                    [this](const auto&, const auto&) {
                      for (std::size_t i = 0; i < called_; ++i) fleet_.summon(id_at<HostId>(i));
                    },
                .on_failed = [](const auto&) {},
                .on_message =
                    [this](HostId from, const wire::Message& message) {
                      if (const auto worker = at(from).worker) around_.on_message(*worker, message);
                    },
                .on_lost = [this](const auto& lost, const auto& how) { on_lost(lost.host, how); },
                .on_summoned = [this](HostId host, bool came) { on_summoned(host, came); }}) {}

  void send(WorkerId to, const wire::Message& message) override {
    const HostId host = host_of_.at(number(to));
    if (at(host).worker == to) fleet_.send(host, message);
  }

  void set_aside(WorkerId worker, bool is_aside) override {
    Host& host = at(host_of_.at(number(worker)));
    host.is_set_aside = is_aside;
    host.problem = {Cause::kNodeFailure, "it was set aside"};
    call_spare_for(host);
  }

  bool expects_more() const override { return awaited_ != 0; }

  std::optional<verdict::Judgement> tend(Duration now) override {
    now_ = now;
    announce_absences();
    bool has_hope = expects_more();
    for (std::size_t i = 0; i < called_; ++i) {
      Host& host = hosts_[i];
      // Where no host has come and each knows what must be mended, the user had better hear it now.
      const bool is_worth_waiting = !host_of_.empty() || host.problem.advice.empty();
      has_hope = has_hope || (is_worth_waiting && (host.is_recalled || host.recall_at));
      if (!host.recall_at || now < *host.recall_at) continue;
      host.recall_at.reset();
      host.is_recalled = true;
      fleet_.forgive(id_at<HostId>(i));
      fleet_.summon(id_at<HostId>(i));
    }
    const bool has_worker = std::ranges::any_of(hosts_, &Host::is_of_use);
    // Workers may stand idle while the scheduler waits to see what the other hosts can do.
    if (around_.scheduler.assigned() != 0 || (has_worker && expects_more())) last_work_ = now;
    const bool is_out_of_time = now - last_work_ >= plan_.roll_call.timeout;
    if (!is_out_of_time && (has_hope || has_worker || last_work_ == now)) return std::nullopt;
    return judge();
  }

  void disband(std::function<void()> on_gone) override {
    is_disbanded_ = true;
    for (std::size_t i = 0; i < called_; ++i) {
      const verdict::HostProblem& problem = fleet_.roll_call().problem_of(id_at<HostId>(i));
      if (hosts_[i].was_heard_of || problem.text.empty()) continue;
      unannounced_.push_back({plan_.hosts[i].name, problem});
    }
    announce_absences();
    fleet_.disband(std::move(on_gone));
  }

 private:
  struct Host {
    std::optional<WorkerId> worker;
    bool was_heard_of = false;
    bool was_replaced = false;
    bool is_set_aside = false;
    bool is_recalled = false;
    int absences = 0;
    std::optional<Duration> recall_at;
    verdict::HostProblem problem;

    bool is_of_use() const { return worker && !is_set_aside; }
  };

  Host& at(HostId id) { return hosts_[number(id)]; }

  void on_summoned(HostId id, bool came) {
    Host& host = at(id);
    host.is_recalled = false;
    const bool is_first = !std::exchange(host.was_heard_of, true);
    if (is_first) --awaited_;
    if (!came) {
      host.problem = fleet_.roll_call().problem_of(id);
      if (is_first) unannounced_.push_back({plan_.name_of(id), host.problem});
      if (host.problem.cause == Cause::kLaunchConnect && !host.problem.is_bad_name) recall(host);
      return call_spare_for(host);
    }
    if (!is_first) around_.say(fmt::format("{} has joined the farm", plan_.name_of(id)));
    host.worker = id_at<WorkerId>(host_of_.size());
    host_of_.push_back(id);
    const std::uint32_t slots = around_.request.slots_per_host;
    fleet_.send(id, wire::OpenFarm{slots != 0 ? slots : plan_.hosts[number(id)].slots});
  }

  void on_lost(HostId id, const std::string& how) {
    Host& host = at(id);
    const auto worker = std::exchange(host.worker, std::nullopt);
    if (!worker) return;
    around_.on_lost(*worker);
    if (host.is_set_aside || is_disbanded_) return;
    around_.say(fmt::format("{} was lost: {}; its tasks will run again", plan_.name_of(id), how));
    host.problem = {Cause::kNodeFailure, "it was lost: " + how};
    recall(host);
    call_spare_for(host);
  }

  void recall(Host& host) {
    host.recall_at = now_ + std::min(kFirstRecallDelay * (1 << std::min(host.absences++, 8)),
                                     kLongestRecallDelay);
  }

  void call_spare_for(Host& host) {
    if (called_ == hosts_.size() || std::exchange(host.was_replaced, true)) return;
    ++awaited_;
    fleet_.summon(id_at<HostId>(called_++));
  }

  /// If no host comes at all, the verdict says it once and better.
  void announce_absences() {
    if (unannounced_.empty() || host_of_.empty()) return;
    for (const std::string& line : verdict::fold_problems(std::exchange(unannounced_, {}))) {
      around_.say("going on without " + line);
    }
  }

  verdict::Judgement judge() const {
    std::vector<verdict::AbsentHost> absent;
    for (std::size_t i = 0; i < called_; ++i) {
      if (hosts_[i].is_of_use()) continue;
      verdict::HostProblem problem = hosts_[i].problem;
      if (problem.text.empty()) problem = fleet_.roll_call().problem_of(id_at<HostId>(i));
      if (problem.text.empty()) problem.text = "no answer";
      absent.push_back({plan_.hosts[i].name, problem});
    }
    verdict::Judgement judgement{{.cause = Cause::kNodeFailure}, verdict::kExitMachinesFailed};
    if (host_of_.empty()) {
      judgement = verdict::judge_roll_call(absent, called_, [](const auto&) { return ""; });
      if (judgement.exit_code == verdict::kExitBadUsage) return judgement;
    }
    verdict::Verdict& verdict = judgement.verdict;
    verdict.summary = host_of_.empty() ? "no host could join the farm"
                                       : "no host is left that can run the remaining tasks";
    verdict.evidence.clear();
    for (std::string& line : verdict::fold_problems(absent)) {
      verdict.evidence.push_back({std::move(line)});
    }
    verdict.advice = absent.empty() ? "" : absent.front().problem.advice;
    return judgement;
  }

  Surroundings around_;
  launch::Plan plan_;
  std::vector<Host> hosts_;
  std::vector<HostId> host_of_;  ///< For each worker.
  std::size_t called_;           ///< The hosts after these are spares.
  std::size_t awaited_;
  std::vector<verdict::AbsentHost> unannounced_;
  Duration now_{};
  Duration last_work_{};
  bool is_disbanded_ = false;
  launch::Fleet fleet_;
};

}  // namespace

Result<launch::Plan> plan_hosts(const request::HostOptions& where) {
  auto plan =
      launch::make_plan({.programs = {{}}, .where = where, .cpus_per_rank = 1, .shrink = true},
                        os::own_environment());
  // Needing nobody, the roll call is complete at once, and each host starts work as it is summoned.
  if (plan) plan->roll_call.need = {.ranks = 1, .hosts = 0, .oversubscribe = true};
  return plan;
}

std::unique_ptr<Crew> host_crew(Crew::Surroundings surroundings, launch::Plan plan) {
  return std::make_unique<HostCrew>(std::move(surroundings), std::move(plan));
}

}  // namespace muster::farm
