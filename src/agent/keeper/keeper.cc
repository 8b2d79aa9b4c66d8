#include "agent/keeper/keeper.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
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

using Clock = std::chrono::steady_clock;
using model::SignalTarget;

constexpr int kRefusalFd = 3;
constexpr Duration kStartLimit = 2min;
constexpr Duration kGraceForLeftovers = 2s;
constexpr Duration kReadLogLimit = 15s;

model::Usage usage_of_children() {
  rusage used{};
  getrusage(RUSAGE_CHILDREN, &used);
  const auto length = [](const timeval& time) {
    return Duration(time.tv_sec * 1000 + time.tv_usec / 1000);
  };
  return {length(used.ru_utime) + length(used.ru_stime),
          static_cast<std::uint64_t>(used.ru_maxrss) * kKiB};
}

}  // namespace

Keeper::Keeper(Assignment assignment, std::optional<Briefing> briefing)
    : assignment_(std::move(assignment)),
      payload_(briefing ? std::optional(std::move(briefing->payload)) : std::nullopt),
      signals_(loop_, {SIGTERM, SIGINT, SIGHUP},
               [this](int) {
                 // Only a node that is going down sends us this signal, so the job is not to blame.
                 if (phase_ == Phase::kDone || (outcome_.status && outcome_.status->ok())) return;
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
              .report_steps = [this](const protocol::StepRecords& steps) { tell(steps); }}),
      freezer_(
          loop_, assignment_.cgroup, [this] { return processes(); },
          [this](std::string problem) {
            tell(protocol::PaceFailed{assignment_.start.id, std::move(problem)});
          }) {}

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
                           .on_drained =
                               [this] {
                                 if (phase_ == Phase::kDone) loop_.stop();
                               }});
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
  // Only the other nodes' readiness is waited for.
  if (phase_ != Phase::kDone && (!is_ready_ || assignment_.is_first())) return;
  const protocol::AttemptId id = assignment_.start.id;
  tell(phase_ == Phase::kDone
           ? protocol::Report{id, is_ready_, outcome_}
           : protocol::Report{id, is_ready_, std::nullopt, calls_.contact(), assignment_.hardware});
  // If the disk would not take the outcome, we hold it until an agent has.
  if (phase_ == Phase::kDone && (agent_ ? agent_->unsent_bytes() == 0 : is_recorded_)) loop_.stop();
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
              is_unwanted_ ? close() : start();
            });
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
  const model::Pace pace =
      is_ending_ ? model::Pace::kFull : slower_of(controllers_pace_, agents_pace_);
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
  if (phase_ == Phase::kRunning)
    stop(std::min(kGraceForLeftovers, assignment_.start.settings.kill_after));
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

/// A later call can only bring the SIGKILL forward.
void Keeper::stop(Duration grace) {
  if (phase_ == Phase::kPreparing) is_unwanted_ = true;
  if (!is_under_way() && phase_ != Phase::kEmptying) return;
  kill_at_ = std::min(kill_at_.value_or(Clock::time_point::max()), Clock::now() + grace);
  if (std::exchange(phase_, Phase::kEmptying) == Phase::kEmptying) return;
  deadline_.cancel();
  clock_.cancel();
  if (payload_ && assignment_.is_first() && !assignment_.runs_script()) {
    // An allocation has no script whose end could be reported, and is ended from outside.
    outcome_.status = ExitStatus{.signal = SIGTERM};
    outcome_.ended = os::now();
  }
  if (freezer_.is_frozen() || !payload_) freezer_.thaw();
  // This runs from the event loop, and not from inside the reaping of children.
  polling_ = loop_.after(0ms, [this, grace] {
    if (grace > 0ms && children_.any_left()) {
      signal_everyone(SIGTERM);
      signal_everyone(SIGCONT);
    }
    await_empty();
  });
}

void Keeper::await_empty() {
  const bool any_left =
      children_.any_left() || !(payload_ ? assignment_.cgroup.processes() : processes()).empty();
  if (!any_left) return on_empty();
  if (Clock::now() >= *kill_at_ + assignment_.start.settings.unkillable_after) {
    // Where its agent can watch them, the node returns by itself once they have gone.
    outcome_.has_survivors =
        !assignment_.config_file.empty() && !assignment_.cgroup.processes().empty() &&
        create_attempt_file(assignment_.own_path + kSurvivorsEnding, assignment_);
    if (!outcome_.has_survivors) {
      outcome_.node_fault =
          fmt::format("processes of job {} would not die", number(assignment_.start.id.job));
    }
    if (script_ != 0 && is_ready_) outcome_.status = ExitStatus{.signal = SIGKILL};
    children_.forget(script_);
    return on_empty();
  }
  if (Clock::now() >= *kill_at_) signal_everyone(SIGKILL);
  polling_ = loop_.after(10ms, [this] { await_empty(); });
}

void Keeper::on_empty() {
  phase_ = Phase::kClosing;
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  if (payload_) outcome_.usage = usage_of_children();
  outcome_.usage.cpu_time -= cpu_before_;
  outcome_.usage.peak_memory_bytes =
      std::max(outcome_.usage.peak_memory_bytes, assignment_.cgroup.peak_memory_bytes());
  outcome_.ran_out_of_memory = assignment_.cgroup.has_run_out_of_memory();
  const bool is_unexplained = outcome_.status && !outcome_.status->ok() &&
                              outcome_.kind == Kind::kEnded && !outcome_.was_stopped &&
                              !outcome_.ran_out_of_time && !outcome_.ran_out_of_memory;
  is_unexplained ? read_log() : close();
}

/// Has `muster`, which holds the rules, read the job's log as the job's owner.
void Keeper::read_log() {
  auto answer = os::make_memory_file("");
  const auto pid = answer.and_then([&](const os::Fd& file) {
    return fork_child({{STDOUT_FILENO, file.get()}}, [this] {
      assignment_.cgroup = {};
      const auto user = enter_attempt(assignment_, {.umask = 077});
      if (!user) return 1;
      Strings command = output_paths(assignment_, *user);
      command.insert(command.begin(), {os::installed_file("muster"), "cluster", "read-log"});
      return execute(command, {}, *user);
    });
  });
  if (!pid) return close();
  from_child_ = std::move(*answer);
  deadline_ = loop_.after(kReadLogLimit, [this, child = *pid] {
    children_.forget(child);
    kill(child, SIGKILL);
    close();
  });
  children_.watch(*pid, [this](ExitStatus) {
    const std::string text = os::read_back(from_child_);
    const auto [label, summary] = cut(trim(text), ' ');
    if (const auto cause = from_label<verdict::Cause>(label))
      outcome_.from_log = {*cause, std::string(summary.substr(0, 400))};
    close();
  });
}

void Keeper::close() {
  phase_ = Phase::kClosing;
  deadline_.cancel();
  hook_.run("epilog", assignment_.start.settings.epilog, outcome_.status,
            [this](const std::string& trouble) {
              if (!trouble.empty() && outcome_.node_fault.empty()) {
                outcome_.node_fault =
                    fmt::format("{} (job {})", trouble, number(assignment_.start.id.job));
              }
              remove_temporary_files();
            });
}

void Keeper::remove_temporary_files() {
  const Strings command = temporary_files_removal(assignment_);
  if (command.empty() || outcome_.has_survivors) return finish();
  children_.capture({.arguments = command}, assignment_.start.settings.hook_limit,
                    [this](const auto&) {
                      if (const Strings rest = leftover_private_tmp(assignment_);
                          !rest.empty() && outcome_.node_fault.empty())
                        outcome_.node_fault = "cannot remove " + rest.back();
                      finish();
                    });
}

void Keeper::finish() {
  outcome_.steps = calls_.close();
  assignment_.cgroup.remove();
  remove_script(assignment_);
  phase_ = Phase::kDone;
  const bool is_marked = read_attempt_file(assignment_.own_path).value_or(AttemptFile{}).has_begun;
  is_recorded_ = is_marked && record_outcome(assignment_.own_path, outcome_);
  report();
}

}  // namespace muster::agent
