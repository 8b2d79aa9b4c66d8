#include "agent/keeper/keeper.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "agent/keeper/private_tmp.h"
#include "agent/keeper/script_files.h"
#include "agent/keeper/signals.h"
#include "agent/keeper/tmpdir.h"
#include "agent/keeper/variables.h"
#include "base/overloaded.h"
#include "os/files.h"
#include "os/limits.h"
#include "os/local_socket.h"
#include "os/network.h"
#include "os/process_table.h"
#include "os/self.h"

namespace muster::agent {
namespace {

using model::SignalTarget;

constexpr int kRefusalFd = 3;
constexpr Duration kStartLimit = 2min;

}  // namespace

Keeper::Keeper(Assignment assignment, std::optional<Briefing> briefing)
    : assignment_(std::move(assignment)),
      payload_(briefing ? std::optional(std::move(briefing->payload)) : std::nullopt),
      signals_(
          loop_, {SIGTERM, SIGINT, SIGHUP},
          [this](int) {
            // Only a node that is going down sends us this signal, so the job is not to blame.
            if (phase_ == Phase::kDone && is_recorded_) return loop_.stop();
            if (phase_ == Phase::kDone || (outcome_.status && outcome_.status->ok() && !leftovers_))
              return;
            outcome_.kind = Kind::kVanished;
            outcome_.problem = "its keeper was told to quit, as at a shutdown";
            stop(assignment_.start.settings.kill_after);
          }),
      commands_(loop_, children_, assignment_,
                [this](const protocol::CommandEnded& ended) { on_command_ended(ended); }),
      calls_(loop_, children_, assignment_,
             briefing ? std::move(briefing->peers) : protocol::Peers{},
             {.run_command = [this](const protocol::RunCommand& command) { run_command(command); },
              .signal =
                  [this](const protocol::SignalAttempt& told) { signal(told.signal, told.target); },
              .report_steps = [this](const protocol::StepRecords& steps) { tell(steps); },
              .outlive_nodes =
                  [this] {
                    if (!std::exchange(outlives_nodes_, true)) report();
                  },
              .on_machines_failed =
                  [this](protocol::MachinesFailed failure) {
                    on_machines_failed(std::move(failure));
                  }}),
      freezer_(
          loop_, assignment_.cgroup, [this] { return processes(); },
          [this](std::string problem) {
            tell(protocol::PaceFailed{assignment_.start.id, std::move(problem)});
          }),
      lease_(loop_, assignment_.own().node, briefing ? std::move(briefing->lease) : std::nullopt,
             [this] { on_lease_changed(); }) {}

void Keeper::run() {
  os::raise_open_file_limit();
  fcntl(listener_.get(), F_SETFD, FD_CLOEXEC);
  accepting_ = loop_.when_readable(listener_.get(), [this] { accept_agent(); });
  static_cast<void>(assignment_.keeper_cgroup.enter());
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
                 [&](const protocol::StopAttempt& told) {
                   if (phase_ == Phase::kPreparing || is_under_way()) outcome_.was_stopped = true;
                   stop(told.is_stale ? 0ms : assignment_.start.settings.kill_after);
                 },
                 [&](const protocol::SignalAttempt& told) { signal(told.signal, told.target); },
                 [&](const protocol::Lease& lease) { lease_.on(lease); },
                 [&](const protocol::Forget&) {
                   is_forgotten_ = true;
                   quit_if_done();
                 },
                 [&](const protocol::StepsTaken& taken) { calls_.on(taken); },
                 [&](const protocol::NodesLost& lost) { calls_.on(lost); },
                 [&](const protocol::SetPace& told) {
                   (told.is_from_agent ? agents_pace_ : controllers_pace_) = told.pace;
                   is_ending_ = is_ending_ || told.is_last;
                   keep_pace();
                 },
                 [&](const protocol::StartCommand& told) {
                   commands_of_agent_.insert(told.command.token);
                   run_command(told.command);
                 },
                 [](const auto&) {},
             },
             *message);
}

void Keeper::run_command(const protocol::RunCommand& command) {
  if (freezer_.is_frozen()) {
    commands_for_thaw_[command.token] = command;
  } else if (is_under_way()) {
    commands_.start(command, *payload_);
  } else {
    on_command_ended({command.token, {.code = 255}, "", "the job is starting or ending\n"});
  }
}

void Keeper::on_command_ended(const protocol::CommandEnded& ended) {
  calls_.on(ended);
  if (commands_of_agent_.erase(ended.token) != 0) tell(ended);
}

void Keeper::tell(const protocol::FromAgent& message) {
  if (agent_) agent_->send(protocol::encode_up(message));
}

void Keeper::report() {
  protocol::Report report{assignment_.start.id, is_ready_};
  if (phase_ == Phase::kDone) {
    report.outcome = outcome_;
  } else if (assignment_.is_first()) {
    // Only the other nodes' readiness is waited for.
    if (!outlives_nodes_ && !outcome_.failure && !has_been_fenced_) return;
    report.failure = outcome_.failure;
  } else {
    if (!is_ready_) return;
    report.contact = calls_.contact();
    report.hardware = assignment_.hardware;
  }
  report.outlives_nodes = outlives_nodes_;
  report.is_fenced = fenced_since_ || is_prepared_;
  tell(report);
  quit_if_done();
}

/// If the disk would not take the outcome, we hold it until an agent has. And until the controller
/// has it, we go on renewing the lease, so that a job which has finished is not run again.
void Keeper::quit_if_done() {
  if (phase_ != Phase::kDone) return;
  const bool is_handed_over = agent_ ? agent_->unsent_bytes() == 0 : is_recorded_;
  const bool is_awaited = lease_.can_end() && lease_.holds() && os::exists(assignment_.own_path);
  if (is_forgotten_ || (is_handed_over && !is_awaited)) loop_.stop();
}

/// Once the job is being stopped, its launches are bound to lose their hosts.
void Keeper::on_machines_failed(protocol::MachinesFailed failure) {
  if (!is_under_way() || script_ == 0 || !assignment_.runs_script() || outcome_.failure) return;
  failure.verdict.summary = cut_to(failure.verdict.summary, kKiB);
  failure.suspects.resize(std::min(failure.suspects.size(), assignment_.start.allocation.size()));
  for (std::string& node : failure.suspects) node = cut_to(node, protocol::kMaxTokenBytes);
  outcome_.failure = std::move(failure);
  report();
}

void Keeper::on_lease_changed() {
  if (phase_ == Phase::kPreparing) return start_when_leased();
  if (is_fenced() && phase_ == Phase::kStarting)
    return refuse({Kind::kVanished, "it was cut off from the cluster as it started"});
  if (is_fenced() && phase_ == Phase::kEmptying) return stop(0ms);
  if (phase_ != Phase::kRunning) return;
  keep_pace();
  const auto since =
      std::exchange(fenced_since_, is_fenced() ? std::optional(os::since_boot()) : std::nullopt);
  if (since) tell(protocol::Thawed{assignment_.start.id, os::since_boot() - *since});
  has_been_fenced_ = has_been_fenced_ || is_fenced();
  report();
}

void Keeper::prepare() {
  if (!payload_) {
    outcome_ = {.kind = Kind::kVanished,
                .problem = "its keeper was killed, or the node went down",
                .ended = os::modified_at(assignment_.own_path)};
    phase_ = Phase::kRunning;
    return stop(0ms);
  }
  const auto prepared =
      mark_begun(assignment_.own_path)
          .and_then([&] {
            return assignment_.cgroup.create(assignment_.own().resources.memory_mib,
                                             assignment_.hardware.real_cpus());
          })
          .and_then([&] { return make_private_tmp(assignment_); })
          .and_then([&] { return calls_.listen(); })
          .and_then([&] {
            return assignment_.is_first() ? write_script(assignment_, payload_->script)
                                          : Result<void>();
          });
  if (!prepared) return refuse({Kind::kNodeBroken, prepared.error().text()});

  hook_.run("prolog", assignment_.start.settings.prolog, std::nullopt,
            [this](const std::string& trouble) {
              if (!trouble.empty()) return refuse({Kind::kNodeBroken, trouble});
              is_prepared_ = true;
              start_when_leased();
            });
}

/// The order to start may have been on its way for so long that the job now runs elsewhere.
void Keeper::start_when_leased() {
  if (!is_prepared_) return;
  if (!is_unwanted_ && !lease_.holds()) {
    has_been_fenced_ = true;
    return report();
  }
  is_prepared_ = false;
  is_unwanted_ ? close() : start();
}

void Keeper::start() {
  // This comes after the prolog, so that a daemon which it has started is not taken for the job's.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  cpu_before_ = usage_of_children().cpu_time;
  auto pipe = os::make_pipe();
  const auto pid =
      pipe ? fork_child({{kRefusalFd, pipe->write.get()}}, [this] { return become_script(); })
           : fail(pipe.error());
  if (!pid) return refuse({Kind::kNodeUnsuited, pid.error().text()});
  phase_ = Phase::kStarting;
  script_ = *pid;
  from_child_ = std::move(pipe->read);
  children_.watch(script_, [this](ExitStatus status) { on_script_exit(status); });
  starting_ = loop_.when_readable(from_child_.get(), [this] {
    if (os::read_some(from_child_.get(), refusal_) == os::ReadStatus::kEnd) on_started();
  });
  deadline_ = loop_.after(kStartLimit, [this] {
    starting_.cancel();
    refuse(
        {Kind::kNodeUnsuited, "looking up the user, or opening the directory or the output, hung"});
  });
}

/// Where there is no script to run, it only shows that commands will start.
int Keeper::become_script() const {
  auto user = enter_attempt(assignment_, *payload_);
  if (user && assignment_.runs_script()) {
    if (const auto opened = open_output(assignment_, *user); !opened)
      user = tl::unexpected(opened.error());
  }
  if (!user) {
    static_cast<void>(
        os::write_all(kRefusalFd, static_cast<char>(user.error().kind) + user.error().problem));
    return 1;
  }
  if (!assignment_.runs_script()) return 0;
  Environment environment = job_environment(assignment_, payload_->environment);
  set_tmpdir(environment, assignment_);
  return execute(script_command(*payload_, script_beside(assignment_.own_path)), environment,
                 *user);
}

void Keeper::on_started() {
  starting_.cancel();
  if (!refusal_.empty()) return refuse({static_cast<Kind>(refusal_.front()), refusal_.substr(1)});
  is_ready_ = true;
  if (phase_ != Phase::kStarting) return;
  phase_ = Phase::kRunning;
  deadline_.cancel();
  if (assignment_.is_first()) {
    watch_the_clock();
    stay_marked_alive(0ms);
  }
  keep_pace();
  report();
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

void Keeper::watch_the_clock() {
  const model::JobSpec& asked = assignment_.start.spec;
  if (!asked.time_limit) return;
  clock_.after(*asked.time_limit, [this] {
    outcome_.ran_out_of_time = true;
    stop(assignment_.start.settings.kill_after);
  });
  if (!asked.warning) return;
  // The warning is never sent at the very start, when the script would have no handler yet.
  clock_.after(std::max(*asked.time_limit - asked.warning->before, *asked.time_limit / 10),
               [this, warning = *asked.warning] {
                 signal(warning.signal, warning.target);
                 if (warning.target != SignalTarget::kScript)
                   calls_.signal_peers(warning.signal, warning.target);
               });
}

void Keeper::keep_pace() {
  if (phase_ != Phase::kRunning) return;
  const model::Pace pace = is_fenced()  ? model::Pace::kFrozen
                           : is_ending_ ? model::Pace::kFull
                                        : slower_of(controllers_pace_, agents_pace_);
  clock_.set_pace(pace);
  if (pace == model::Pace::kFrozen) return freezer_.freeze();
  if (freezer_.is_frozen()) freezer_.thaw();
  for (const auto& [token, command] : std::exchange(commands_for_thaw_, {}))
    commands_.start(command, *payload_);
}

void Keeper::on_script_exit(ExitStatus status) {
  script_ = 0;
  if (starting_) {
    while (os::read_some(from_child_.get(), refusal_) == os::ReadStatus::kData) {
    }
    on_started();
  }
  if (!assignment_.runs_script() || !is_ready_) return;
  outcome_.status = status;
  outcome_.ended = os::now();
  if (phase_ == Phase::kRunning) await_leftovers();
}

void Keeper::refuse(const Refusal& refusal) {
  if (outcome_.kind == Kind::kEnded) outcome_ = {.kind = refusal.kind, .problem = refusal.problem};
  if (refusal.kind == Kind::kNodeBroken) {
    outcome_.node_fault =
        fmt::format("{} (job {})", refusal.problem, number(assignment_.start.id.job));
  }
  phase_ == Phase::kPreparing ? close() : stop(0ms);
}

std::vector<pid_t> Keeper::processes() const {
  std::vector<pid_t> found = assignment_.cgroup.processes();
  if (!found.empty()) return found;
  if (payload_) return os::ProcessTable().descendants_of(getpid());
  return marked_processes(assignment_);  // They are nobody's children now.
}

void Keeper::signal(int signal, SignalTarget target) {
  if (!is_under_way() || signal < 1 || signal >= NSIG) return;
  if (target == SignalTarget::kScript) {
    if (script_ != 0 && assignment_.runs_script()) kill(script_, signal);
    return;
  }
  if (target == SignalTarget::kEveryProcess && signal == SIGKILL) return signal_everyone(signal);
  const std::vector<pid_t> all = processes();
  for (const pid_t pid :
       target == SignalTarget::kSteps ? rank_groups_among(all) : receivers_among(all, signal))
    kill(pid, signal);
}

void Keeper::signal_everyone(int signal) {
  if (signal == SIGKILL) assignment_.cgroup.kill_all();
  for (const pid_t pid : processes()) kill(pid, signal);
}

}  // namespace muster::agent
