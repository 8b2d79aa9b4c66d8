#include "cli/shim/allocation.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "cli/cluster/ordering.h"
#include "os/process.h"
#include "os/self.h"

namespace muster::cli {
namespace {

// Both signals are ignored by default, so one that comes before the traps does no harm.
constexpr std::string_view kHolder = R"(#!/bin/sh
trap 'kill $!; exit 0' WINCH
trap 'kill $!; exit 1' URG
while :; do sleep 86400 & wait $!; done
)";

constexpr Duration kWaitWorthTelling = 300ms;

class Pause {
 public:
  void operator()() {
    std::this_thread::sleep_for(next_);
    total += std::exchange(next_, std::min<Duration>(2 * next_, 500ms));
  }
  Duration total{};

 private:
  Duration next_ = 2ms;
};

/// These would say that we are on the job's first node, and are its first task.
bool describes_the_job(std::string_view name) {
  constexpr auto kOfTheScript = std::to_array<std::string_view>(
      {"MUSTER_JOB_NODE", "MUSTER_JOB_TOKEN", "MUSTER_JOB_LOCK_FILE", "SLURM_PROCID",
       "SLURM_LOCALID", "SLURM_NODEID", "SLURM_GTIDS", "SLURM_CPUS_ON_NODE", "SLURM_PRIO_PROCESS"});
  return (name.starts_with("SLURM_") || name.starts_with("MUSTER_JOB_")) &&
         std::ranges::count(kOfTheScript, name) == 0;
}

Result<Environment> variables_in(client::Client& cluster, const store::JobRecord& job) {
  const auto shown =
      cluster.ask<client::StepEnded>(client::RunStep{.token = os::random_hex(32),
                                                     .job = {job.id},
                                                     .node = job.seats.front().node,
                                                     .arguments = {"/usr/bin/env", "-0"}});
  if (!shown) return fail(shown.error());
  if (!shown->status.ok()) return fail({.cause = std::string(trim(shown->errors))});
  Environment variables;
  for (const std::string_view entry : split(shown->output, '\0')) {
    if (describes_the_job(cut(entry, '=').first)) variables.emplace(cut(entry, '='));
  }
  return variables;
}

}  // namespace

Result<void> enter_job(client::Client& cluster, const store::JobRecord& job) {
  auto variables = variables_in(cluster, job);
  if (!variables) return fail(variables.error());
  const Environment before = os::own_environment();
  (*variables)["PATH"] = fmt::format("{}:{}", os::installed_file("shims"), search_path_of(before));
  for (const auto& [name, value] : before) {
    const bool is_of_outer_job = before.contains("MUSTER_JOB_ID") && name != "SLURM_CONF" &&
                                 (name.starts_with("SLURM") || name.starts_with("MUSTER_JOB_"));
    if (is_of_outer_job) unsetenv(name.c_str());
  }
  for (const auto& [name, value] : *variables) setenv(name.c_str(), value.c_str(), 1);
  return {};
}

Result<Allocation> Allocation::obtain(const Shim& shim, client::Client& cluster,
                                      request::Order order, std::optional<Duration> patience,
                                      const std::function<void(News, JobId)>& tell) {
  order.job.stdout_path = order.job.stderr_path = "/dev/null";
  order.job.command = kAllocationCommand;
  order.job.requeue = false;
  order.job.array.clear();
  order.shell.clear();
  const auto submitted = place_order(cluster, order, {.saved = std::string(kHolder)});
  if (!submitted) return fail(submitted.error());
  shim.warn(submitted->warnings);
  const JobId id = submitted->id;
  Allocation allocation(cluster);
  if (const auto guarded = allocation.guard(id); !guarded) return fail(guarded.error());
  tell(News::kSubmitted, id);

  bool has_told = false;
  for (Pause pause;; pause()) {
    const auto view = allocation.look(id);
    if (!view) return fail(view.error());
    allocation.job_ = view->job;
    if (is_over(view->job.state)) {
      return fail({.cause = fmt::format("job {} {}: {}", number(id), label(view->job.state),
                                        view->reason)});
    }
    if (view->job.state == store::JobState::kPending && pause.total >= kWaitWorthTelling) {
      if (patience && pause.total >= patience) {
        return fail({.cause = "Unable to allocate resources: " + view->reason});
      }
      if (!std::exchange(has_told, true)) tell(News::kWaiting, id);
    }
    // While its prolog runs, it takes no steps.
    if (view->job.is_launched && variables_in(cluster, view->job)) return allocation;
  }
}

Result<void> Allocation::guard(JobId id) {
  auto pipe = os::make_pipe();
  if (!pipe) return fail(pipe.error());
  lifeline_ = std::move(pipe->write);
  return os::start({.arguments = {"/bin/sh", "-c", R"(read -r done || exec "$0" cancel "$1")",
                                  os::installed_file("muster"), std::to_string(number(id))},
                    .environment = os::own_environment(),
                    .fds = {{STDIN_FILENO, pipe->read.get()}},
                    .grouping = os::Grouping::kOwnSession})
      .map([](pid_t) {});
}

Result<client::JobView> Allocation::look(JobId id) {
  return cluster_->ask<client::JobPage>(client::ListJobs{.jobs = {{id}}})
      .map([](client::JobPage page) { return std::move(page.jobs.at(0)); });
}

Result<void> Allocation::enter() {
  auto file = os::make_memory_file("");
  if (!file) return fail(file.error());
  lock_file_ = std::move(*file);
  return enter_job(*cluster_, job_).map([this] {
    setenv("MUSTER_JOB_LOCK_FILE",
           fmt::format("/proc/{}/fd/{}", getpid(), lock_file_.get()).c_str(), 1);
  });
}

void Allocation::release(bool succeeded) {
  constexpr Duration kPatience = 10s;  // After that, the guard cancels it.
  const client::Act end{.verb = client::Act::Verb::kSignal,
                        .jobs = {{job_.id}},
                        .signal = succeeded ? SIGWINCH : SIGURG};
  for (Pause pause; pause.total < kPatience;) {
    static_cast<void>(cluster_->ask<client::Done>(end));
    pause();
    const auto view = look(job_.id);
    if (!view) return;
    if (!is_over(view->job.state)) continue;
    static_cast<void>(os::write_all(lifeline_.get(), "\n"));
    return;
  }
}

}  // namespace muster::cli
