#include "agent/keeper/keeper.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "agent/blocked.h"
#include "agent/devices.h"
#include "agent/keeper/private_ipc.h"
#include "agent/keeper/private_tmp.h"
#include "agent/keeper/script_files.h"
#include "agent/keeper/signals.h"
#include "agent/keeper/tmpdir.h"
#include "agent/keeper/variables.h"
#include "base/overloaded.h"
#include "os/container_signals.h"
#include "os/files.h"
#include "os/limits.h"
#include "os/local_socket.h"
#include "os/network.h"
#include "os/process_table.h"
#include "os/self.h"
#include "wire/codec.h"

namespace muster::agent {
namespace {

using model::SignalTarget;

constexpr int kReportFd = 3;
constexpr Duration kStartLimit = 2min;

}  // namespace

Keeper::Keeper(Assignment assignment, std::optional<Briefing> briefing)
    : assignment_(std::move(assignment)),
      payload_(briefing ? std::optional(std::move(briefing->payload)) : std::nullopt),
      life_({assignment_.start.id, assignment_.is_first(), assignment_.runs_script(),
             payload_ && assignment_.start.spec.requeue, assignment_.start.settings.kill_after,
             assignment_.start.spec.checkpoint, assignment_.start.settings.time_to_save}),
      signals_(loop_, {SIGTERM, SIGINT, SIGHUP, os::kShutdownSignal},
               [this](int) {
                 is_going_down_ = true;
                 perform(life().on_shutdown());
                 quit_if_done();
               }),
      commands_(loop_, children_, assignment_,
                [this](const protocol::CommandEnded& ended) { on_command_ended(ended); }),
      calls_(loop_, children_, assignment_,
             briefing ? std::move(briefing->peers) : protocol::Peers{}, probes_, call_handlers()),
      freezer_(
          loop_, assignment_.cgroup, [this] { return processes(); },
          [this](std::string problem) {
            tell(protocol::PaceFailed{assignment_.start.id, std::move(problem)});
          }),
      lease_(loop_, assignment_.own().node, briefing ? std::move(briefing->lease) : std::nullopt,
             [this] { life(); }) {}

JobCalls::Handlers Keeper::call_handlers() {
  return {
      .run_command = [this](const protocol::RunCommand& command) { run_command(command); },
      .signal = [this](const protocol::SignalAttempt& told) { signal(told.signal, told.target); },
      .report_steps = [this](const protocol::StepRecords& steps) { tell(steps); },
      .outlive_nodes = [this] { perform(life().on_outlives_nodes()); },
      .on_machines_failed = [this](auto failure) { on_launch_failed(std::move(failure)); },
      .is_running = [this] { return life().is_under_way(); },
      .is_out_of_time = [this] { return outcome_.ran_out_of_time; }};
}

Lifecycle& Keeper::life() {
  perform(life_.on_lease(lease_.holds(), os::since_boot()));
  return life_;
}

void Keeper::perform(const Lifecycle::Effects& effects) {
  const Overloaded act{
      [this](Lifecycle::StartScript) { start(); },
      [this](Lifecycle::StartClock) { start_clock(); },
      [this](Lifecycle::AwaitLeftovers) { await_leftovers(); },
      [this](Lifecycle::EndProcesses order) { end_processes(order); },
      [this](Lifecycle::KeepPace order) { keep_pace(order.pace); },
      [this](Lifecycle::Close) { close(); },
      [this](Lifecycle::SendReport) { report(); },
      [this](Lifecycle::Save save) { checkpointer_.send({.is_final = save.is_final}); },
      [this](Lifecycle::AwaitSave order) { await_save(order.pause); },
      [this](Lifecycle::LimitSave order) { limit_save(order.limit); },
      [this](const protocol::CheckpointNews& news) { tell(news); },
      [this](const protocol::Thawed& thawed) { tell(thawed); }};
  for (const Lifecycle::Effect& effect : effects) std::visit(act, effect);
}

void Keeper::run() {
  os::raise_open_file_limit();
  fcntl(listener_.get(), F_SETFD, FD_CLOEXEC);
  accepting_ = loop_.when_readable(listener_.get(), [this] { accept_agent(); });
  for (const std::string& group : assignment_.keeper_groups)
    static_cast<void>(os::write_file(group + "/cgroup.procs", "0"));
  loop_.post([this] { prepare(); });
  loop_.run();
}

void Keeper::accept_agent() {
  os::Fd socket = os::accept_from(listener_.get());
  if (!socket || !os::own_peer(socket.get())) return;
  agent_ = std::make_unique<wire::Link>(
      loop_, wire::plain_stream(std::move(socket)),
      wire::Link::Handlers{.on_frame = [this](std::string_view frame) { on_frame(frame); },
                           .on_close = [this] { agent_.reset(); },
                           .on_open = [this] { report(); },
                           .on_drained = [this] { quit_if_done(); }});
}

void Keeper::on_frame(std::string_view frame) {
  auto received = protocol::decode_down(frame);
  for (const protocol::FromAgent& answer : decline(received)) tell(answer);
  const auto& message = received.message;
  if (!message) return;
  std::visit(Overloaded{
                 [&](const protocol::StopAttempt& told) { perform(life().on(told)); },
                 [&](const protocol::Vacate&) { perform(life().on_vacate()); },
                 [&](const protocol::SignalAttempt& told) { signal(told.signal, told.target); },
                 [&](const protocol::Lease& lease) { lease_.on(lease); },
                 [&](const protocol::Forget&) {
                   is_forgotten_ = true;
                   quit_if_done();
                 },
                 [&](const protocol::StepsTaken& taken) { calls_.on(taken); },
                 [&](const protocol::NodesLost& lost) { calls_.on(lost); },
                 [&](const protocol::SetPace& told) { perform(life().on(told)); },
                 [&](const protocol::SetTimeLimit& told) { set_time_limit(told.limit); },
                 [&](const protocol::StartCommand& told) {
                   commands_of_agent_.insert(told.command.token);
                   run_command(told.command);
                 },
                 [&](const protocol::StartProbe& told) { probe(told); },
                 [&](const protocol::WatchUsage& watch) {
                   if (usage_) usage_->on(watch);
                 },
                 [](const auto&) {},
             },
             *message);
}

void Keeper::run_command(const protocol::RunCommand& command) {
  if (freezer_.is_frozen()) {
    commands_for_thaw_[command.token] = command;
  } else if (life_.is_under_way()) {
    commands_.start(command, *payload_);
  } else {
    on_command_ended({command.token, {.code = 255}, "", "the job is starting or ending\n"});
  }
}

void Keeper::on_command_ended(const protocol::CommandEnded& ended) {
  calls_.on(ended);
  if (commands_of_agent_.erase(ended.token) != 0) tell(ended);
}

void Keeper::probe(const protocol::StartProbe& told) {
  const auto answer = [this, token = told.token](const Result<std::string>& printed) {
    tell(printed ? protocol::CommandEnded{.token = token, .output = *printed}
                 : protocol::CommandEnded{token, {.code = 255}, "", printed.error().text()});
  };
  if (freezer_.is_frozen() || !life_.is_under_way())
    return answer(fail({.cause = "it is starting, frozen or ending"}));
  calls_.probe_job(told.probe, answer);
}

void Keeper::tell(const protocol::FromAgent& message) {
  if (agent_) agent_->send(protocol::encode_up(message));
}

void Keeper::report() {
  auto report = life_.report();
  if (!report) return;
  if (!report->outcome && !assignment_.is_first()) {
    report->contact = calls_.contact();
    report->hardware = assignment_.hardware;
  }
  tell(*report);
  quit_if_done();
}

/// If the disk would not take the outcome, we hold it until an agent has. And until the controller
/// has it, we go on renewing the lease, so that a job which has finished is not run again.
void Keeper::quit_if_done() {
  if (!life_.is_done()) return;
  const bool is_handed_over = agent_ ? agent_->unsent_bytes() == 0 : is_recorded_;
  const bool is_awaited =
      !is_going_down_ && lease_.can_end() && lease_.holds() && os::exists(assignment_.own_path);
  if (is_forgotten_ || (is_handed_over && !is_awaited)) loop_.stop();
}

void Keeper::on_launch_failed(protocol::MachinesFailed failure) {
  failure.verdict.summary = cut_to(failure.verdict.summary, kKiB);
  failure.suspects.resize(std::min(failure.suspects.size(), assignment_.start.allocation.size()));
  for (std::string& node : failure.suspects) node = cut_to(node, protocol::kMaxTokenBytes);
  perform(life().on_launch_failed(std::move(failure)));
}

void Keeper::prepare() {
  if (!payload_) return perform(life_.on_orphaned(os::modified_at(assignment_.own_path)));
  // The socket comes first, as the cgroup's name gives away the socket's.
  const auto prepared = mark_begun(assignment_.own_path)
                            .and_then([&] { return calls_.listen(); })
                            .and_then([&] { return make_private_tmp(assignment_); })
                            .and_then([&] { return make_cgroup(); })
                            .and_then([&] {
                              return assignment_.is_first()
                                         ? write_script(assignment_, payload_->script)
                                         : Result<void>();
                            });
  if (!prepared) return perform(life().on_refused(Kind::kNodeBroken, prepared.error().text()));
  claim_tmpdir(assignment_);
  enter_private_ipc(assignment_.start.allocation.size() > 1);
  hook_.run("prolog", assignment_.start.settings.prolog, std::nullopt,
            [this](const std::string& trouble) {
              perform(trouble.empty() ? life().on_prepared()
                                      : life().on_refused(Kind::kNodeBroken, trouble));
            });
}

Result<void> Keeper::make_cgroup() const {
  return assignment_.cgroup
      .create({assignment_.own().resources.memory_mib, assignment_.hardware.real_cpus(),
               assignment_.process_limit})
      .and_then([&] { return deny_devices(assignment_.cgroup, assignment_.denied_devices); });
}

void Keeper::start() {
  // This comes after the prolog, so that a daemon which it has started is not taken for the job's.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  memory_.emplace(loop_, assignment_, [this](protocol::MachinesFailed failure) {
    perform(life().on_node_failed(std::move(failure)));
  });
  usage_.emplace(loop_, assignment_, *memory_, [this](const auto& sample) { tell(sample); });
  script_started_ = os::now();
  auto pipe = os::make_pipe();
  const auto link = assignment_.start.spec.checkpoint ? checkpointer_.open() : Result<os::Fd>();
  const auto pid = pipe.and_then([&](const os::Pipe& report) {
    return link.and_then([&](const os::Fd& socket) {
      std::map<int, int> fds{{kReportFd, report.write.get()}};
      if (socket) fds[checkpoint::kSocketFd] = socket.get();
      return fork_child(fds, [this] { return become_script(); });
    });
  });
  if (!pid) return perform(life_.on_refused(Kind::kNodeUnsuited, pid.error().text()));
  from_child_ = std::move(pipe->read);
  // With checkpoints the script is not our child, and the checkpointer tells of its end.
  if (checkpointer_.is_open()) {
    checkpointer_.on_forked(*pid);
  } else {
    script_ = *pid;
    children_.watch(script_, [this](ExitStatus status) { on_script_exit(status); });
  }
  starting_ = loop_.when_readable(from_child_.get(), [this] {
    if (os::read_some(from_child_.get(), child_said_) == os::ReadStatus::kEnd) on_started();
  });
  deadline_ = loop_.after(kStartLimit, [this] {
    starting_.cancel();
    perform(life().on_refused(Kind::kNodeUnsuited,
                              "looking up the user, or opening the directory or the output, hung"));
  });
}

/// Where there is no script to run, it only shows that commands will start.
int Keeper::become_script() const {
  auto user = enter_attempt(assignment_, *payload_);
  StartReport report;
  if (!user) {
    report.refusal = user.error();
  } else if (const auto fit = check_container(*payload_); !fit) {
    report.refusal = fit.error();
  } else if (assignment_.runs_script()) {
    const auto starts = open_output(assignment_, *user);
    report = starts ? StartReport{.output_starts = *starts} : StartReport{starts.error()};
  }
  static_cast<void>(os::write_all(kReportFd, wire::encode(report)));
  if (report.refusal) return 1;
  if (!assignment_.runs_script()) return 0;
  if (assignment_.start.spec.checkpoint)
    return execute_with_checkpoints(assignment_, *payload_, *user);
  Environment environment = job_environment(assignment_, payload_->environment);
  set_tmpdir(environment, assignment_);
  return execute(script_command(*payload_, script_beside(assignment_.own_path)), environment,
                 *user);
}

void Keeper::on_started() {
  starting_.cancel();
  start_report_ = wire::decode<StartReport>(child_said_).value_or(StartReport{});
  const std::optional<Refusal>& refusal = start_report_.refusal;
  perform(refusal ? life().on_refused(refusal->kind, refusal->problem) : life().on_started());
}

/// After a crash, the file's time says until when the job ran. That is off by no more than a tenth
/// of its running time, or a minute.
void Keeper::stay_marked_alive(Duration running_for) {
  const Duration pause = std::clamp<Duration>(running_for / 10, 1s, 1min);
  marking_ = loop_.after(pause, [this, next = running_for + pause] {
    os::touch(assignment_.own_path);
    stay_marked_alive(next);
  });
}

void Keeper::start_clock() {
  deadline_.cancel();
  if (!assignment_.is_first()) return;
  stay_marked_alive(0ms);
  clock_.start();
  set_alarms();
}

void Keeper::set_time_limit(std::optional<Duration> limit) {
  if (std::exchange(time_limit_, limit) != limit && clock_.is_started()) set_alarms();
}

void Keeper::set_alarms() {
  clock_.clear_alarms();
  if (!time_limit_) return;
  const Duration used = clock_.elapsed();
  const Duration left = std::max(*time_limit_ - used, 0ms);
  clock_.after(left, [this] { on_time_limit(blocked_threads(processes()), 0ms); });
  if (const auto last = last_probe_for(*time_limit_); last && left >= last->lead) {
    calls_.forget_hang();  // One that was found before an earlier limit may be over by this one.
    clock_.after(left - last->lead, [this, last] { calls_.look_for_hang(last->probe); });
  }
  const std::optional<model::Warning>& warning = assignment_.start.spec.warning;
  if (!warning || left == 0ms) return;
  // The warning is never sent at the very start, when the script would have no handler yet.
  const Duration due = std::max(*time_limit_ - warning->before, *time_limit_ / 10) - used;
  // A job is warned again only if its new limit has taken it out of the time of warning.
  if (due > 0ms) is_warned_ = false;
  if (!is_warned_) clock_.after(std::max(due, 0ms), [this] { send_warning(); });
}

void Keeper::send_warning() {
  const model::Warning& warning = *assignment_.start.spec.warning;
  is_warned_ = true;
  signal(warning.signal, warning.target);
  if (warning.target != SignalTarget::kScript) calls_.signal_peers(warning.signal, warning.target);
}

/// A job with a thread that stays blocked is spared until the agent has had time to find a mount
/// that hangs, which stops the clock.
void Keeper::on_time_limit(std::set<pid_t> blocked, Duration overrun) {
  constexpr Duration kPause = 100ms;
  constexpr Duration kTimeToTell = 5s;
  const Duration unnoticed = assignment_.start.settings.unnoticed_hang;
  keep_blocked(blocked);
  if (blocked.empty() || unnoticed == 0ms || overrun >= unnoticed + kTimeToTell)
    return perform(life().on_time_limit());
  clock_.after(kPause, [this, blocked, next = overrun + kPause] { on_time_limit(blocked, next); });
}

void Keeper::keep_pace(model::Pace pace) {
  clock_.set_pace(pace);
  if (pace == model::Pace::kFrozen) return freezer_.freeze();
  if (freezer_.is_frozen()) freezer_.thaw();
  for (const auto& [token, command] : std::exchange(commands_for_thaw_, {}))
    commands_.start(command, *payload_);
}

/// Later news can overtake the child's report of its start.
void Keeper::finish_starting() {
  if (!starting_) return;
  while (os::read_some(from_child_.get(), child_said_) == os::ReadStatus::kData) {
  }
  on_started();
}

void Keeper::on_script_exit(ExitStatus status) {
  script_ = 0;
  finish_starting();
  perform(life().on_script_exit(status, os::now()));
}

std::vector<pid_t> Keeper::processes() const {
  std::vector<pid_t> found = assignment_.cgroup.processes();
  if (!found.empty()) return found;
  if (payload_) return os::ProcessTable().descendants_of(getpid());
  return marked_processes(assignment_);  // They are nobody's children now.
}

void Keeper::signal(int signal, SignalTarget target) {
  if (!life_.is_under_way() || signal < 1 || signal >= NSIG) return;
  if (target == SignalTarget::kScript) {
    if (checkpointer_.is_open()) checkpointer_.send({.signal = signal});
    if (script_ != 0 && assignment_.runs_script()) kill(script_, signal);
    return;
  }
  if (target == SignalTarget::kEveryProcess && signal == SIGKILL) return signal_everyone(signal);
  const std::vector<pid_t> all = checkpointer_.without_helpers(processes());
  if (target == SignalTarget::kSteps) return os::signal_groups(rank_groups_among(all), signal);
  for (const pid_t pid : receivers_among(all, signal)) kill(pid, signal);
}

void Keeper::signal_everyone(int signal) {
  if (signal == SIGKILL) assignment_.cgroup.kill_all();
  for (const pid_t pid : os::sparing_runtimes(processes(), signal)) kill(pid, signal);
}

}  // namespace muster::agent
