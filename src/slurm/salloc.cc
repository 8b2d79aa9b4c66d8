#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "command/allocation.h"
#include "dialect/slurm_options.h"
#include "dialect/slurm_values.h"
#include "os/process.h"
#include "os/self.h"
#include "slurm/commands.h"
#include "slurm/refusals.h"

namespace muster::slurm {
namespace {

Result<ExitStatus> run_to_end(const Strings& command) {
  // Ctrl-C is for the command, which shares our terminal.
  for (const int signal : {SIGINT, SIGQUIT, SIGTTOU}) std::signal(signal, SIG_IGN);
  const auto pid = os::start({.arguments = command,
                              .environment = os::own_environment(),
                              .fds = {{0, 0}, {1, 1}, {2, 2}},
                              .signal_when_orphaned = SIGHUP});
  if (!pid) return fail(pid.error());
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(*pid, &status, 0));
  return os::exit_status_of(status);
}

struct AllocationRequest {
  dialect::Request job;
  Strings command;
  std::optional<Duration> patience;
};

/// Reads "OPTIONS [: OPTIONS]... [COMMAND]".
Result<AllocationRequest> read_line(const command::Shim& shim, Strings words,
                                    const Environment& environment) {
  AllocationRequest whole;
  for (bool is_first = true;; is_first = false) {
    dialect::slurm::Options options({environment, os::now()});
    dialect::Flags flags{
        {"I immediate[=]", dialect::store(whole.patience, dialect::slurm::parse_immediate)},
        {"bell no-bell"},
        {"K kill-command[=]", nullptr, "the command runs on when the job ends"},
        {"no-shell", dialect::refuse("submit 'sleep infinity' with sbatch, and use srun --jobid")}};
    for (dialect::Flag& flag : options.flags()) flags.push_back(std::move(flag));
    const auto rest = options.read_variables("SALLOC_").and_then(
        [&] { return shim.read(flags, words, dialect::Operands::kEndFlags); });
    const auto added = rest.and_then([&](const Strings&) { return options.finish(); })
                           .and_then([&](const dialect::Request& part) -> Result<void> {
                             if (!is_first) return dialect::slurm::add_component(whole.job, part);
                             whole.job = part;
                             return {};
                           });
    if (!added) return fail(added.error());
    whole.command = *rest;
    if (rest->empty() || rest->front() != ":") return whole;
    words.assign(rest->begin() + 1, rest->end());
  }
}

}  // namespace

int salloc(const Strings& arguments) {
  const command::Shim shim("salloc", "[OPTIONS] [: OPTIONS]... [COMMAND [ARGUMENTS]]");
  const Environment environment = os::own_environment();
  auto line = read_line(shim, arguments, environment);
  if (!line) return shim.fail(line.error(), kBadOption);
  dialect::Request& request = line->job;
  Strings& command = line->command;
  shim.warn(request.warnings);
  if (request.spec.name.empty())
    request.spec.name = command.empty() ? "interactive" : base_name(command.front());
  if (command.empty()) command.push_back(shell_of(environment));

  const auto say = [&](std::string_view before, JobId id, std::string_view after = "") {
    if (!request.is_quiet) shim.say(fmt::format("{} {}{}", before, number(id), after));
  };
  auto cluster = shim.open_cluster();
  if (!cluster) return shim.fail(cluster.error());
  auto allocation = command::InteractiveJob::obtain(
      shim, *cluster, request, line->patience, [&](auto progress, JobId id) {
        if (progress != command::InteractiveJob::Progress::kWaiting) return;
        say("Pending job allocation", id);
        say("job", id, " queued and waiting for resources");
      });
  if (!allocation)
    return shim.fail(as_slurm_refuses(
        line->patience ? "Unable to allocate resources" : "Job submit/allocate failed",
        allocation.error()));
  say("Granted job allocation", allocation->job().id);
  const auto status = allocation->enter().and_then([&] {
    allocation->make_tmpdir_here();
    for (const auto& [name, value] : request.container) setenv(name.c_str(), value.c_str(), 1);
    return run_to_end(command);
  });
  const int exit_code = status ? status->shell_code() : shim.fail(status.error());
  say("Relinquishing job allocation", allocation->job().id);
  allocation->release(exit_code == 0);
  return exit_code;
}

}  // namespace muster::slurm
