// The end of an attempt: from the script's exit, or an order to stop, to the outcome on disk.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "agent/keeper/keeper.h"
#include "agent/keeper/private_tmp.h"
#include "agent/keeper/script_files.h"
#include "agent/keeper/tmpdir.h"
#include "os/files.h"
#include "os/self.h"
#include "wire/codec.h"

namespace muster::agent {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kHelperLimit = 15s;

}  // namespace

void Keeper::await_leftovers() {
  clock_.cancel();
  const auto on_over = [this](const std::string& left) { perform(life().on_leftovers_over(left)); };
  const auto list = [this] { return checkpointer_.without_helpers(processes()); };
  leftovers_.emplace(
      loop_, os::LeftoverWait::kUsualLimit,
      os::LeftoverWait::Handlers{.any_left = [this] { return children_.any_left(); },
                                 .list = list,
                                 .on_over = on_over,
                                 .is_held_up = [this] { return freezer_.is_frozen(); }});
}

void Keeper::end_processes(const Lifecycle::EndProcesses& order) {
  const Duration grace = order.grace;
  kill_at_ = std::min(kill_at_, Clock::now() + grace);
  if (order.is_repeated) return;
  deadline_.cancel();
  clock_.cancel();
  leftovers_.reset();
  if (outcome_.status && !outcome_.ended) outcome_.ended = os::now();
  if (freezer_.is_frozen() || !payload_) {
    // A stale attempt must not run again, even for a moment.
    if (grace == 0ms) signal_everyone(SIGKILL);
    freezer_.thaw();
  }
  // This runs from the event loop, and not from inside the reaping of children.
  polling_ = loop_.after(0ms, [this, grace] {
    if (grace > 0ms && is_any_left()) {
      signal_everyone(SIGTERM);
      signal_everyone(SIGCONT);
    }
    await_empty();
  });
}

/// A login that has joined the job is in its cgroup, and is not our child.
bool Keeper::is_any_left() {
  return children_.any_left() || !(payload_ ? assignment_.cgroup.processes() : processes()).empty();
}

void Keeper::await_empty() {
  if (!is_any_left()) return on_empty();
  if (Clock::now() >= kill_at_ + assignment_.start.settings.unkillable_after) {
    // Where its agent can watch them, the node returns by itself once they have gone.
    outcome_.has_survivors =
        !assignment_.config_file.empty() && !assignment_.cgroup.processes().empty() &&
        create_attempt_file(assignment_.own_path + kSurvivorsEnding, assignment_);
    if (!outcome_.has_survivors) {
      outcome_.node_fault =
          fmt::format("processes of job {} would not die", number(assignment_.start.id.job));
    }
    if (script_ != 0 && life_.is_ready()) outcome_.status = ExitStatus{.signal = SIGKILL};
    children_.forget(script_);
    return on_empty();
  }
  if (Clock::now() >= kill_at_) signal_everyone(SIGKILL);
  polling_ = loop_.after(10ms, [this] { await_empty(); });
}

void Keeper::on_empty() {
  checkpointer_.poll();
  life_.on_empty();
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  if (usage_) usage_->finish(outcome_);
  if (memory_) memory_->finish(outcome_);
  if (assignment_.cgroup.has_reached_process_limit())
    outcome_.process_limit = assignment_.process_limit;
  outcome_.killed.empty() ? read_log() : mention_killed();
}

/// The child is outside the job's cgroup, which may have no memory left.
Result<pid_t> Keeper::fork_as_owner(const std::map<int, int>& fds,
                                    const std::function<int(const os::User&)>& body) {
  return fork_child(fds, [&] {
    assignment_.cgroup = {};
    const auto user = enter_attempt(assignment_, {.umask = 077});
    return user ? body(*user) : 1;
  });
}

/// A helper uses the job's files, and so may hang.
void Keeper::await_helper(pid_t pid, const std::function<void()>& then) {
  deadline_ = loop_.after(kHelperLimit, [this, pid, then] {
    children_.forget(pid);
    kill(pid, SIGKILL);
    then();
  });
  children_.watch(pid, [this, then](ExitStatus) {
    deadline_.cancel();
    then();
  });
}

void Keeper::mention_killed() {
  const auto pid = fork_as_owner({}, [this](const os::User& user) {
    const auto file =
        os::open_file(output_paths(assignment_, user).back(), O_WRONLY | O_APPEND | O_NOCTTY);
    const std::string line =
        message_line(fmt::format("warning: killed what the script had left running: {}; add `wait` "
                                 "to the script if that was work",
                                 outcome_.killed));
    return file && os::write_all(file->get(), line) ? 0 : 1;
  });
  pid ? await_helper(*pid, [this] { read_log(); }) : read_log();
}

/// Has `muster`, which holds the rules, read the output of a job that has failed.
void Keeper::read_log() {
  outcome_.first_failure = calls_.failed_step();
  const bool has_failed =
      outcome_.is_result() && (!outcome_.status->ok() || outcome_.ran_out_of_time);
  if (!has_failed || outcome_.ran_out_of_memory ||
      (outcome_.ran_out_of_time && outcome_.first_failure))
    return close();
  const protocol::StartAttempt& start = assignment_.start;
  protocol::EndedJob job{
      .output_starts = start_report_.output_starts,
      .started = script_started_,
      .ended = outcome_.ended.value_or(os::now()),
      .numbers = {number(start.id.job)},
      .status = *outcome_.status,
      .ran_out_of_time = outcome_.ran_out_of_time,
      .failed_step = outcome_.first_failure,
      .script = payload_ ? std::string(cut_to(payload_->script, 64 * kKiB)) : ""};
  if (start.name.index) job.numbers.push_back(*start.name.index);
  auto answer = os::make_memory_file("");
  const auto pid = answer.and_then([&](const os::Fd& file) {
    return fork_as_owner({{STDOUT_FILENO, file.get()}}, [&](const os::User& user) {
      job.output_files = output_paths(assignment_, user);
      const auto input = os::make_memory_file(wire::encode(job));
      if (!input || dup2(input->get(), STDIN_FILENO) < 0) return 1;
      return execute({os::installed_file("muster"), "cluster", "read-log"},
                     {{"MUSTER_CONFIG", assignment_.config_file}}, user);
    });
  });
  if (!pid) return close();
  from_child_ = std::move(*answer);
  await_helper(*pid, [this] {
    if (auto found = wire::decode<model::FirstFailure>(os::read_back(from_child_))) {
      outcome_.first_failure = bounded(std::move(*found));
    }
    close();
  });
}

void Keeper::close() {
  deadline_.cancel();
  if (outcome_.ran_out_of_time && calls_.hang())
    outcome_.first_failure = with_hang(outcome_.first_failure, *calls_.hang());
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
  marking_ = loop_.every(1s, [this] { quit_if_done(); });
  const bool is_marked = read_attempt_file(assignment_.own_path).value_or(AttemptFile{}).has_begun;
  is_recorded_ = is_marked && record_outcome(assignment_.own_path, outcome_);
  perform(life_.on_closed());
}

}  // namespace muster::agent
