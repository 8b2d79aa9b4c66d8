#include "launch/attempt.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/host_list.h"
#include "launch/where_is.h"

namespace muster::launch {
namespace {

constexpr Duration kProgressPeriod = 500ms;
constexpr int kPeriodsPerLogLine = 60;
constexpr std::size_t kMaxProgressColumns = 70;  // A line that wraps cannot be redrawn.

std::uint32_t room_on(const RollCall& roll_call, const std::vector<HostId>& hosts) {
  std::uint64_t room = 0;
  for (const HostId host : hosts) room += roll_call.room_of(host);
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(room, request::kMaxRanks));
}

Strings names_of(const Plan& plan, const std::vector<HostId>& hosts) {
  Strings names;
  for (const HostId host : hosts) names.push_back(plan.name_of(host));
  return names;
}

}  // namespace

verdict::Judgement too_few_slots(const Plan& plan, std::uint32_t room) {
  const Need& need = plan.roll_call.need;
  const std::uint32_t cpus = plan.binding.cpus_per_rank;
  Strings names = names_of(plan.hosts);
  names.resize(need.hosts);
  return {
      {.cause = verdict::Cause::kTooFewSlots,
       .summary = fmt::format("there is no room for {}{}: {} {} room for {}",
                              count_of(std::max(need.ranks, 1U), "rank"),
                              cpus > 1 ? fmt::format(" of {} CPUs", cpus) : "", fold_hosts(names),
                              names.size() == 1 ? "has" : "have", room),
       .advice =
           "ask for fewer ranks or more hosts, or crowd them with --per-host or --oversubscribe"},
      verdict::kExitBadUsage};
}

Attempt::Attempt(const Surroundings& surroundings)
    : around_(surroundings),
      fleet_(around_.loop, around_.children, around_.plan, around_.job,
             {.on_complete = [this](const auto& hosts,
                                    const auto& absent) { on_complete(hosts, absent); },
              .on_failed =
                  [this](const Fleet::AbsentHosts& absent) {
                    absent_ = absent;
                    around_.loop.stop();
                  },
              .on_message =
                  [this](HostId from, wire::Message message) {
                    if (run_ && !is_over_) run_->on_message(from, std::move(message));
                  },
              .on_lost =
                  [this](const RollCall::HostLost& lost, const std::string& how) {
                    if (run_ && !is_over_) run_->on_lost(lost, how);
                  },
              .on_summoned = [this](HostId, bool) { run_->on_summoned(); }}),
      progress_(around_.loop.every(kProgressPeriod, [this] { show_progress(); })) {}

void Attempt::on_complete(const std::vector<HostId>& hosts, const Fleet::AbsentHosts& passed_over) {
  progress_.cancel();
  absent_ = passed_over;
  // A name that is nobody's is a mistake to be put right, and not a fault to be routed around.
  if (std::ranges::any_of(absent_, [](const auto& host) { return host.problem.is_bad_name; })) {
    std::erase_if(absent_, [](const auto& host) { return !host.problem.is_bad_name; });
    return around_.loop.stop();
  }
  for (const std::string& line : verdict::fold_problems(absent_)) {
    around_.output.say("going on without " + line);
  }

  const Need& need = around_.plan.roll_call.need;
  const std::uint32_t room = room_on(fleet_.roll_call(), hosts);
  const bool has_all_hosts = hosts.size() >= need.hosts;
  const bool has_shrunk = need.ranks == 0
                              ? !has_all_hosts
                              : room < need.ranks && !(need.oversubscribe && has_all_hosts);
  if (has_shrunk && absent_.empty() && around_.job.restart_count == 0) {
    return end(too_few_slots(around_.plan, room));
  }
  const std::uint32_t ranks = need.ranks == 0 || has_shrunk ? room : need.ranks;
  if (has_shrunk) around_.output.say(fmt::format("running with only {}", count_of(ranks, "rank")));
  if (around_.launch.roll_call_only) {
    return end({{.summary = fmt::format("{} {} ready for {} of {}",
                                        fold_hosts(names_of(around_.plan, hosts)),
                                        hosts.size() == 1 ? "is" : "are", count_of(ranks, "rank"),
                                        around_.launch.programs.front().arguments.front())}});
  }
  run_.emplace(Run::Surroundings{around_.loop, around_.launch, around_.plan, fleet_, around_.output,
                                 around_.input},
               hosts, ranks, [this] {
                 if (!std::exchange(is_over_, true)) around_.loop.stop();
               });
}

void Attempt::show_progress() {
  const bool on_terminal = isatty(STDERR_FILENO) != 0;
  if (++progress_ticks_ % kPeriodsPerLogLine != 0 && !on_terminal) return;
  const auto [ready, wanted, retrying] = fleet_.roll_call().progress();
  std::string text = fmt::format("{} of {} ready", ready, count_of(wanted, "host"));
  if (!retrying.empty()) text += "; retrying " + fold_hosts(names_of(around_.plan, retrying));
  if (!on_terminal) return around_.output.say(text);
  if (text.size() > kMaxProgressColumns) text = text.substr(0, kMaxProgressColumns - 3) + "...";
  around_.output.show_progress(text);
}

void Attempt::end(verdict::Judgement judgement) {
  if (std::exchange(is_over_, true)) return;
  early_end_ = std::move(judgement);
  around_.loop.stop();
}

void Attempt::forward(int signal) {
  if (run_) run_->forward(signal);
}

void Attempt::interrupt(verdict::Interruption why, int signal, std::optional<Duration> patience) {
  if (run_) return run_->interrupt(std::move(why), signal, patience);
  end({{.cause = why.cause,
        .summary = why.summary + ", before any rank had started",
        .advice = why.advice},
       why.exit_code});
}

void Attempt::kill() {
  if (run_) run_->kill();
}

void Attempt::disband() {
  is_over_ = true;
  progress_.cancel();
  fleet_.disband([this] { around_.loop.stop(); });
}

verdict::Judgement Attempt::judge_roll_call() const {
  if (early_end_) return *early_end_;
  const Plan& plan = around_.plan;
  if (absent_.empty()) {
    std::vector<HostId> hosts;
    for (std::size_t i = 0; i < plan.roll_call.need.hosts; ++i) hosts.push_back(id_at<HostId>(i));
    return too_few_slots(plan, room_on(fleet_.roll_call(), hosts));
  }
  return verdict::judge_roll_call(absent_, plan.hosts.size(), [this](const auto& problem) {
    return where_leader_has(problem, around_.job);
  });
}

}  // namespace muster::launch
