#include "launch/incarnation.h"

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

std::uint32_t total_capacity(const RollCall& roll_call, const std::vector<HostId>& hosts) {
  std::uint64_t capacity = 0;
  for (const HostId host : hosts) capacity += roll_call.capacity_of(host);
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(capacity, model::kMaxRanks));
}

Strings names_of(const Plan& plan, const std::vector<HostId>& hosts) {
  Strings names;
  for (const HostId host : hosts) names.push_back(plan.name_of(host));
  return names;
}

}  // namespace

verdict::Judgement too_few_slots(const Plan& plan, std::uint32_t capacity) {
  const HostRequirement& need = plan.roll_call.need;
  const std::uint32_t cpus = plan.binding.cpus_per_rank;
  Strings names = names_of(plan.hosts);
  names.resize(need.hosts);
  return {
      {.cause = verdict::Cause::kTooFewSlots,
       .summary = fmt::format("there is no room for {}{}: {} {} room for {}",
                              count_of(std::max(need.ranks, 1U), "rank"),
                              cpus > 1 ? fmt::format(" of {} CPUs", cpus) : "", fold_hosts(names),
                              names.size() == 1 ? "has" : "have", capacity),
       .advice =
           "ask for fewer ranks or more hosts, or crowd them with --per-host or --oversubscribe"},
      verdict::kExitBadUsage};
}

Incarnation::Incarnation(const Context& context)
    : context_(context),
      pool_(context_.loop, context_.children, context_.plan, context_.job,
            {.on_complete = [this](const auto& hosts,
                                   const auto& absent) { on_complete(hosts, absent); },
             .on_failed =
                 [this](const HostPool::AbsentHosts& absent) {
                   absent_ = absent;
                   context_.loop.stop();
                 },
             .on_message =
                 [this](HostId from, wire::Message message) {
                   if (auto* found = std::get_if<wire::FilesFound>(&message); found && run_)
                     return run_->on(std::move(*found));
                   if (run_ && !is_over_) run_->on_message(from, std::move(message));
                 },
             .on_lost =
                 [this](HostId lost, const std::string& how) {
                   if (run_ && !is_over_) run_->on_lost(lost, how);
                 },
             .on_request_answered = [this](HostId, bool) { run_->on_request_answered(); }}),
      progress_(context_.loop.every(kProgressPeriod, [this] { show_progress(); })) {}

void Incarnation::on_complete(const std::vector<HostId>& hosts,
                              const HostPool::AbsentHosts& passed_over) {
  progress_.cancel();
  absent_ = passed_over;
  // An unknown host name is the user's mistake, so a spare must not hide it.
  if (std::ranges::any_of(absent_, [](const auto& host) { return host.problem.is_bad_name; })) {
    std::erase_if(absent_, [](const auto& host) { return !host.problem.is_bad_name; });
    return context_.loop.stop();
  }
  for (const std::string& line : verdict::fold_problems(absent_)) {
    context_.output.say("going on without " + line);
  }

  const HostRequirement& need = context_.plan.roll_call.need;
  const std::uint32_t capacity = total_capacity(pool_.roll_call(), hosts);
  const bool has_all_hosts = hosts.size() >= need.hosts;
  const bool has_shrunk = need.ranks == 0
                              ? !has_all_hosts
                              : capacity < need.ranks && !(need.oversubscribe && has_all_hosts);
  if (has_shrunk && absent_.empty() && context_.job.restart_count == 0) {
    return end(too_few_slots(context_.plan, capacity));
  }
  const std::uint32_t ranks = need.ranks == 0 || has_shrunk ? capacity : need.ranks;
  if (has_shrunk) context_.output.say(fmt::format("running with only {}", count_of(ranks, "rank")));
  if (context_.launch.roll_call_only) {
    return end({{.summary = fmt::format("{} {} ready for {} of {}",
                                        fold_hosts(names_of(context_.plan, hosts)),
                                        hosts.size() == 1 ? "is" : "are", count_of(ranks, "rank"),
                                        context_.launch.programs.front().arguments.front())}});
  }
  run_.emplace(Run::Context{context_.loop, context_.launch, context_.plan, pool_, context_.output,
                            context_.input, context_.read_log},
               hosts, ranks, [this] {
                 if (!std::exchange(is_over_, true)) context_.loop.stop();
               });
}

void Incarnation::show_progress() {
  const bool on_terminal = isatty(STDERR_FILENO) != 0;
  if (++progress_ticks_ % kPeriodsPerLogLine != 0 && !on_terminal) return;
  const auto [ready, wanted, retrying] = pool_.roll_call().progress();
  std::string text = fmt::format("{} of {} ready", ready, count_of(wanted, "host"));
  if (!retrying.empty()) text += "; retrying " + fold_hosts(names_of(context_.plan, retrying));
  if (!on_terminal) return context_.output.say(text);
  if (text.size() > kMaxProgressColumns) text = text.substr(0, kMaxProgressColumns - 3) + "...";
  context_.output.show_progress(text);
}

void Incarnation::end(verdict::Judgement judgement) {
  if (std::exchange(is_over_, true)) return;
  early_end_ = std::move(judgement);
  context_.loop.stop();
}

void Incarnation::forward(int signal) {
  if (run_) run_->forward(signal);
}

void Incarnation::interrupt(verdict::Interruption why, int signal, std::optional<Duration> grace) {
  if (run_) return run_->interrupt(std::move(why), signal, grace);
  end({{.cause = why.cause,
        .summary = why.summary + ", before any rank had started",
        .advice = why.advice},
       why.exit_code});
}

void Incarnation::kill() {
  if (run_) run_->kill();
}

void Incarnation::fetch_files(ProcessId process) {
  run_->fetch_files(process, [this] { context_.loop.stop(); });
}

void Incarnation::shut_down() {
  is_over_ = true;
  progress_.cancel();
  pool_.shut_down([this] { context_.loop.stop(); });
}

verdict::Judgement Incarnation::judge_roll_call() const {
  if (early_end_) return *early_end_;
  const Plan& plan = context_.plan;
  if (absent_.empty()) {
    std::vector<HostId> hosts;
    for (std::size_t i = 0; i < plan.roll_call.need.hosts; ++i) hosts.push_back(id_at<HostId>(i));
    return too_few_slots(plan, total_capacity(pool_.roll_call(), hosts));
  }
  return verdict::judge_roll_call(absent_, plan.hosts.size(), [this](const auto& problem) {
    return where_leader_has(problem, context_.job);
  });
}

}  // namespace muster::launch
