#include "command/allocation.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

#include "client/job_keeper.h"
#include "command/submit.h"
#include "os/files.h"
#include "os/process.h"
#include "os/self.h"

namespace muster::command {
namespace {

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
      {"MUSTER_JOB_NODE", "MUSTER_JOB_TOKEN", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID",
       "SLURM_GTIDS", "SLURM_CPUS_ON_NODE", "SLURM_PRIO_PROCESS"});
  return (name.starts_with("SLURM_") || name.starts_with("MUSTER_JOB_") || name == "TMPDIR") &&
         std::ranges::count(kOfTheScript, name) == 0;
}

Result<Environment> variables_in(client::Client& cluster, const model::Job& job) {
  const auto shown =
      cluster.call(protocol::RunCommand{.token = os::random_hex(32),
                                        .job = {job.id},
                                        .node = job.attempt().allocation.front().node,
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

Result<os::Fd> enter_job(client::Client& cluster, const model::Job& job) {
  auto variables = variables_in(cluster, job);
  if (!variables) return fail(variables.error());
  auto contact = client::fetch_contact_file(cluster, job.id, job.attempt().allocation.front().node);
  if (!contact) return contact;
  (*variables)[client::kContactVariable] = fmt::format("/proc/{}/fd/{}", getpid(), contact->get());
  const Environment before = os::own_environment();
  (*variables)["PATH"] = fmt::format("{}:{}", os::installed_file("shims"), search_path_of(before));
  for (const auto& [name, value] : before) {
    const bool is_of_outer_job = before.contains("MUSTER_JOB_ID") && name != "SLURM_CONF" &&
                                 (name.starts_with("SLURM") || name.starts_with("MUSTER_JOB_"));
    if (is_of_outer_job) unsetenv(name.c_str());
  }
  for (const auto& [name, value] : *variables) setenv(name.c_str(), value.c_str(), 1);
  return contact;
}

dialect::Request as_allocation(dialect::Request request) {
  request.spec.stdout_path = request.spec.stderr_path = "/dev/null";
  request.spec.kind = model::JobKind::kAllocation;
  request.spec.requeue = false;
  request.spec.array.clear();
  request.shell.clear();
  return request;
}

Result<InteractiveJob> InteractiveJob::obtain(const Shim& shim, client::Client& cluster,
                                              dialect::Request request,
                                              std::optional<Duration> patience,
                                              const std::function<void(Progress, JobId)>& tell) {
  const auto submitted = submit_request(cluster, as_allocation(std::move(request)), {});
  if (!submitted) return fail(submitted.error());
  shim.warn(submitted->warnings);
  const JobId id = submitted->id;
  InteractiveJob allocation(cluster);
  if (const auto guarded = allocation.guard(id); !guarded) return fail(guarded.error());
  tell(Progress::kSubmitted, id);

  bool has_told = false;
  for (Pause pause;; pause()) {
    const auto view = allocation.look(id);
    if (!view) return fail(view.error());
    allocation.job_ = view->job;
    if (is_over(view->job.state)) {
      return fail({.cause = fmt::format("job {} {}: {}", number(id),
                                        label(as_shown(view->job.state)), view->reason)});
    }
    if (view->job.state == model::JobState::kPending && pause.total >= kWaitWorthTelling) {
      if (patience && pause.total >= patience) {
        return fail({.cause = "it cannot start at once: " + view->reason});
      }
      if (!std::exchange(has_told, true)) tell(Progress::kWaiting, id);
    }
    // The job takes no commands while its prolog runs.
    if (view->job.attempt().is_launched && variables_in(cluster, view->job)) return allocation;
  }
}

Result<void> InteractiveJob::guard(JobId id) {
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

Result<protocol::JobView> InteractiveJob::look(JobId id) {
  return cluster_->call(protocol::ListJobs{.jobs = {{id}}}).map([](protocol::JobPage page) {
    return std::move(page.jobs.at(0));
  });
}

Result<void> InteractiveJob::enter() {
  return enter_job(*cluster_, job_).map([this](os::Fd file) { contact_file_ = std::move(file); });
}

void InteractiveJob::make_tmpdir_here() {
  const std::string path(value_of(os::own_environment(), "TMPDIR"));
  if (mkdir(path.c_str(), 0700) == 0) tmpdir_ = path;
}

void InteractiveJob::release(bool succeeded) {
  constexpr Duration kPatience = 10s;  // After that, the guard cancels it.
  if (!tmpdir_.empty()) os::remove_tree(tmpdir_);
  const protocol::EndAllocation end{{job_.id}, {.code = succeeded ? 0 : 1}};
  for (Pause pause; pause.total < kPatience;) {
    static_cast<void>(cluster_->call(end));
    pause();
    const auto view = look(job_.id);
    if (!view) return;
    if (!is_over(view->job.state)) continue;
    static_cast<void>(os::write_all(lifeline_.get(), "\n"));
    return;
  }
}

}  // namespace muster::command
