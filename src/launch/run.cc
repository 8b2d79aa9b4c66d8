#include "launch/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/host_list.h"
#include "base/overloaded.h"
#include "os/files.h"
#include "os/self.h"
#include "verdict/speaker.h"

namespace muster::launch {
namespace {

constexpr Duration kGraceBeforeKill = 1s;

/// Python may take seconds from closing its sockets to exiting, and our signal would hide that.
constexpr Duration kWaitForSlowCulprit = 5s;

std::vector<std::uint32_t> sizes_of(const std::vector<model::Program>& programs) {
  std::vector<std::uint32_t> sizes;
  sizes.reserve(programs.size());
  for (const model::Program& program : programs) sizes.push_back(program.ranks);
  return sizes;
}

}  // namespace

Duration grace_after_signal() {
  const auto granted = parse_duration(value_of(os::own_environment(), "MUSTER_CHECKPOINT_SECONDS"));
  return std::max(granted.value_or(0ms), kGraceAfterSignal);
}

Run::Run(const Context& context, const std::vector<HostId>& hosts, std::uint32_t ranks,
         std::function<void()> on_over)
    : context_(context),
      on_over_(std::move(on_over)),
      worlds_(names_of(context_.plan.hosts)),
      exchange_(worlds_),
      spawner_(context_.pool, context_.plan, worlds_,
               {.start = [this](HostId asker, const auto& spawn,
                                const auto& placed) { return start_spawned(asker, spawn, placed); },
                .on_refused =
                    [this](const std::string& why) {
                      context_.output.say(why);
                      recorder_.on_refused_spawn(why);
                    }}),
      recorder_(context_.launch.programs.front().arguments.front(), context_.launch.keep_going),
      tails_(ranks),
      sampler_(context_.loop, context_.pool, context_.plan, worlds_),
      control_(context_.loop, sampler_) {
  const std::vector<HostId> host_of_rank = place_ranks(hosts, ranks);
  const auto& programs = context_.launch.programs;
  wire::StartWorld world;
  if (const auto& torch = context_.pool.torch_hosts())
    world.rendezvous = torch->rendezvous(host_of_rank);
  start_world(std::move(world), host_of_rank,
              programs.size() == 1 ? std::vector{ranks} : sizes_of(programs), std::nullopt);

  forward_input(host_of_rank);
  watch_for_hang();
}

std::vector<HostId> Run::place_ranks(const std::vector<HostId>& hosts, std::uint32_t ranks) const {
  std::vector<std::uint32_t> capacities;
  Strings names;
  for (const HostId host : hosts) {
    capacities.push_back(context_.pool.roll_call().capacity_of(host));
    names.push_back(context_.plan.name_of(host));
  }
  const model::RankOrder& order = context_.plan.order;
  auto positions = order.empty() ? std::nullopt : model::place(ranks, order, names);
  if (!positions) positions = model::place(ranks, capacities, context_.launch.mapping);
  std::vector<HostId> host_of_rank;
  for (const std::uint32_t position : *positions) host_of_rank.push_back(hosts[position]);
  return host_of_rank;
}

void Run::forward_input(const std::vector<HostId>& host_of_rank) {
  std::set<HostId> distinct;
  for (std::uint32_t rank = 0; rank < host_of_rank.size(); ++rank) {
    if (context_.launch.input.is_forwarded_to(rank)) distinct.insert(host_of_rank[rank]);
  }
  const std::vector<HostId> readers(distinct.begin(), distinct.end());
  context_.input.begin(readers, [this, readers](std::string bytes) {
    context_.pool.send(readers, wire::Input{std::move(bytes)});
  });
}

Run::~Run() {
  context_.input.end();
  context_.output.forget_callbacks();
}

wire::Layout Run::start_world(wire::StartWorld world, const std::vector<HostId>& host_of_rank,
                              std::vector<std::uint32_t> program_sizes,
                              std::optional<ProcessId> parent) {
  const std::uint32_t stated = context_.launch.universe_size;
  world.layout = worlds_.add(host_of_rank, std::move(program_sizes),
                             stated != 0 ? stated : spawner_.universe_size(), parent);
  const ProcessId all{world.layout.world, kEveryRank};
  const std::vector<HostId> hosts = worlds_.hosts_of({&all, 1});
  unfinished_.insert(hosts.begin(), hosts.end());
  recorder_.on_started(host_of_rank.size(), unfinished_.size());
  context_.pool.send(hosts, world);
  for (std::size_t i = 0; i < host_of_rank.size(); ++i)
    context_.output.begin_rank({all.world, id_at<Rank>(i)});
  return std::move(world.layout);
}

std::optional<wire::Layout> Run::start_spawned(HostId asker, const wire::Spawn& spawn,
                                               const std::vector<HostId>& hosts) {
  if (is_finishing_) return std::nullopt;
  wire::StartWorld world{.preput = spawn.preput};
  for (const wire::SpawnProgram& spawned : spawn.programs)
    world.programs.push_back(spawned.program);
  std::vector<std::uint32_t> sizes = sizes_of(world.programs);
  wire::Layout layout = start_world(std::move(world), hosts, std::move(sizes), spawn.parent);
  exchange_.note_told(layout.world, asker);
  return layout;
}

void Run::watch_for_hang() {
  const std::optional<Duration> fatal_after = context_.launch.hang_after;
  const auto on_hang = [this, fatal_after](verdict::Hang hang) {
    if (fatal_after) {
      recorder_.on_hang(std::move(hang));
      return finish(kGraceBeforeKill);
    }
    context_.output.say(fmt::format("warning: the job may have hung: {}; muster stacks shows more",
                                    verdict::judge_hang(hang).summary));
  };
  const auto on_hold_up = [this](const std::string& hold_up) {
    context_.output.say(fmt::format("warning: {}; that may be work, so the job goes on", hold_up));
  };
  const auto is_excused = [this] {
    return is_suspended_ || is_finishing_ || failure_timer_ || context_.output.is_busy();
  };
  hang_watch_.emplace(context_.loop, sampler_, fatal_after.value_or(context_.launch.warn_after),
                      /*needs_proof=*/fatal_after.has_value(),
                      HangWatch::Handlers{is_excused, on_hang, on_hold_up});
}

void Run::on_message(HostId from, wire::Message message) {
  if (auto* output = std::get_if<wire::Output>(&message))
    return on_output(from, std::move(*output));
  std::visit(Overloaded{
                 [&](const wire::InputTaken& taken) { context_.input.on_taken(from, taken); },
                 [&](const verdict::RankReport& report) { on_report(from, report); },
                 [&](const wire::MpiStarted& mpi) { stop_in(recorder_.on_mpi_started(mpi.world)); },
                 [&](const wire::Fence& fence) { send_all(exchange_.on(from, fence)); },
                 [&](const wire::Fetch& fetch) { send_all(exchange_.on(from, fetch)); },
                 [&](const wire::Answer& fetched) { send_all(exchange_.on(from, fetched)); },
                 [&](const wire::Publish& request) { send_all(names_.on(from, request)); },
                 [&](const wire::Unpublish& request) { send_all(names_.on(from, request)); },
                 [&](const wire::Lookup& request) { send_all(names_.on(from, request)); },
                 [&](const wire::Spawn& spawn) { spawner_.on(from, spawn); },
                 [&](const wire::RankSamples& samples) { sampler_.on(from, samples); },
                 [&](const wire::Signal& sent) { on_shepherd_signalled(from, sent.signal); },
                 [&](const wire::Notice& notice) {
                   if (notice.topic.empty() || topics_shown_.insert(notice.topic).second) {
                     context_.output.say(notice.text);
                   }
                 },
                 [&](const wire::Finished&) { on_finished(from); },
                 [](const auto&) {},
             },
             message);
}

void Run::on_output(HostId from, wire::Output output) {
  hang_watch_->on_activity();
  tails_.add(context_.plan.name_of(from), output, std::chrono::steady_clock::now());
  const auto give_credit = [this, from, bytes = static_cast<std::uint32_t>(output.bytes.size())] {
    context_.pool.send(from, wire::Credit{bytes});
  };
  discards_output_ ? give_credit() : context_.output.write(std::move(output), give_credit);
}

void Run::on_report(HostId from, const verdict::RankReport& report) {
  stop_in(recorder_.on_report(context_.plan.name_of(from), report));
  if (report.abort_code || failure_timer_ || !report.status.value_or(ExitStatus{}).ok())
    tails_.on_failure(std::chrono::steady_clock::now());
  if (!report.status) return;
  hang_watch_->on_activity();
  limit_the_rest(report.process);
  const bool world_is_over = worlds_.on_ended(report.process);
  if (worlds_.all_ended()) {
    if (!is_finishing_) finish(kGraceBeforeKill);
  } else if (world_is_over && !is_finishing_) {
    send_all(exchange_.forget(report.process.world));
  }
}

void Run::limit_the_rest(ProcessId ended) {
  const std::optional<Duration> wait = context_.launch.wait_for_rest;
  if (!wait || rest_timer_) return;
  rest_timer_ = context_.loop.after(*wait, [this, ended, wait] {
    if (is_finishing_) return;
    interrupt({.cause = verdict::Cause::kTimeLimit,
               .summary = fmt::format("the other ranks were still running {} after {} had ended",
                                      format_duration(*wait), verdict::name_rank(ended)),
               .advice = "raise --wait if they need longer",
               .exit_code = 128 + SIGKILL},
              SIGKILL, 0ms);
  });
}

void Run::on_lost(HostId host, const std::string& how) {
  const std::set<ProcessId>& ranks = worlds_.running_on(host);
  const std::string& name = context_.plan.name_of(host);
  const RunRecorder::StopIn stop = recorder_.on_lost({name, how, {ranks.begin(), ranks.end()}});
  if (!stop && unfinished_.contains(host)) {
    context_.output.say(fmt::format(
        "warning: {} was lost after its ranks had ended; the last of their output may be missing",
        name));
  }
  stop_in(stop);
  context_.input.on_taken(host, {});
  on_finished(host);
}

void Run::on_shepherd_signalled(HostId from, int signal) {
  // That is scancel's. A host that shuts down sends SIGTERM or SIGHUP.
  if (signal == SIGQUIT) {
    return interrupt({.cause = verdict::Cause::kCancelled,
                      .summary = "the step was cancelled",
                      .exit_code = 128 + SIGKILL},
                     SIGKILL, std::nullopt);
  }
  const std::string& host = context_.plan.name_of(from);
  interrupt({.cause = verdict::Cause::kNodeFailure,
             .summary = fmt::format("the shepherd on {} was sent {}", host, signal_name(signal)),
             .advice = "that host may be shutting down; run it again without it",
             .exit_code = verdict::kExitMachinesFailed,
             .host = host},
            signal, grace_after_signal());
}

void Run::send_all(const Outbox& outbox) {
  for (const OutgoingMessage& outgoing : outbox) context_.pool.send(outgoing.to, outgoing.message);
}

void Run::forward(int signal) {
  if (signal == SIGSTOP || signal == SIGCONT) is_suspended_ = signal == SIGSTOP;
  context_.pool.send(worlds_.busy_hosts(), wire::Signal{signal});
}

void Run::interrupt(verdict::Interruption why, int signal, std::optional<Duration> grace) {
  const bool is_first = recorder_.on_interrupted(std::move(why));
  if (is_finishing_) return;
  if (is_first) {
    forward(signal);
    straggler_timer_ = context_.loop.after(5s, [this] { name_stragglers(); });
  }
  if (grace && !grace_timer_) {
    grace_timer_ = context_.loop.after(*grace, [this] { stop_in(0ms); });
  }
}

void Run::kill() {
  discards_output_ = true;
  // Output that the reader has not taken must not hold up the hosts any longer.
  const std::vector<HostId> hosts(unfinished_.begin(), unfinished_.end());
  context_.pool.send(hosts, wire::Credit{UINT32_MAX});
  finish(0ms);
}

void Run::stop_in(RunRecorder::StopIn delay) {
  if (!delay || is_finishing_ || (failure_timer_ && delay > 0ms)) return;
  failure_timer_ = context_.loop.after(*delay, [this, is_in_doubt = delay > 0ms] {
    if (!is_in_doubt || !has_victim_failed_first()) return finish(kGraceBeforeKill);
    failure_timer_ = context_.loop.after(kWaitForSlowCulprit, [this] { finish(kGraceBeforeKill); });
  });
}

bool Run::has_victim_failed_first() const {
  const auto& ended = record().rank_records;
  const auto first = std::ranges::find_if(ended, [](const verdict::RankRecord& one) {
    return !one.report.status.value_or(ExitStatus{}).ok();
  });
  if (first == ended.end() || !record().worlds_in_mpi.empty()) return false;
  const std::vector<verdict::Tail> tails = tails_.of(first->report.process);
  return !tails.empty() && verdict::is_of_victim(context_.read_log(tails, verdict::End::kFailed));
}

void Run::finish(Duration grace) {
  const bool has_succeeded =
      !is_finishing_ && worlds_.all_ended() && !failure_timer_ && !record().interruption;
  is_finishing_ = true;
  failure_timer_.cancel();
  const std::vector<HostId> hosts(unfinished_.begin(), unfinished_.end());
  context_.pool.send(hosts, wire::Finish{grace, has_succeeded});
  if (hosts.empty()) return end();
  if (!record().interruption)
    straggler_timer_ = context_.loop.after(grace + 2s, [this] { name_stragglers(); });
}

void Run::name_stragglers() {
  Strings names;
  for (const HostId host : unfinished_) {
    if (!worlds_.running_on(host).empty()) names.push_back(context_.plan.name_of(host));
  }
  if (names.empty()) return;
  context_.output.say(
      fmt::format("waiting for the ranks on {} to end; a host is given up after {} of silence",
                  fold_hosts(names), format_duration(context_.plan.lost_after)));
}

void Run::on_finished(HostId host) {
  if (unfinished_.erase(host) != 0 && unfinished_.empty() && is_finishing_) end();
}

void Run::end() {
  if (record().outputs.empty()) recorder_.on_outputs(tails_.take());
  on_over_();
}

void Run::fetch_files(ProcessId process, std::function<void()> on_done) {
  on_files_ = std::move(on_done);
  files_timer_ = context_.loop.after(wire::FindFiles::kLimit + 1s, [this] { on({}); });
  // What is in these is known already, or is from the rest of the job.
  const Strings own{os::read_link("/proc/self/fd/1"), os::read_link("/proc/self/fd/2")};
  context_.pool.send(worlds_.hosts_of({&process, 1}), wire::FindFiles{process, own});
}

void Run::on(wire::FilesFound found) {
  if (!on_files_) return;
  files_timer_.cancel();
  recorder_.on_files(std::move(found.files));
  std::exchange(on_files_, {})();
}

}  // namespace muster::launch
