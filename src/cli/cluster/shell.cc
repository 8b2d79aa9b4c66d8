#include <fmt/core.h>

#include "cli/cluster/commands.h"
#include "cli/cluster/job_options.h"
#include "command/console.h"
#include "command/session.h"
#include "command/submit.h"
#include "command/terminal.h"
#include "os/self.h"

namespace muster::cli {
namespace {

int shell_in_job(const model::JobName& name, const std::string& node, const Strings& line) {
  auto cluster = command::open_cluster_for({name});
  if (!cluster) return command::complain(cluster.error(), command::kRefused);
  const auto exit_code = client::running_job(*cluster, name).and_then([&](const model::Job& job) {
    const std::string& where = node.empty() ? job.attempt().allocation.front().node : node;
    // A command that does nothing shows any refusal before the terminal is taken.
    return cluster->call(protocol::RunCommand{os::random_hex(32), name, {}, where, {"true"}})
        .and_then(
            [&](const auto&) { return command::open_terminal_in(*cluster, job.id, where, line); });
  });
  return exit_code ? *exit_code : command::give_up(*cluster, exit_code.error());
}

}  // namespace

int shell(const Strings& arguments) {
  model::JobSpec job{.name = "shell", .stdout_path = "/dev/null", .requeue = false};
  bool is_local = false;
  const command::Option local{"local", 0, "",
                              "use the personal cluster even at a Slurm or PBS site",
                              command::set_flag(is_local)};
  std::optional<model::JobName> running;
  std::string node;
  const std::vector<command::Option> of_running{
      {"job", 'j', "JOB", "open it in this running job of yours, and queue nothing",
       command::set_parsed(running, command::parse_job_operand)},
      {"node", 0, "NODE", "with --job: on which of its nodes (the first)",
       command::set_text(node)}};
  const model::JobSpec unasked = job;
  auto line = command::parse_options(
      {.command = "muster shell",
       .usage = "[OPTIONS] [COMMAND...]",
       .about = "Queues a job that is your shell, or COMMAND, on a terminal on its "
                "first node.\nThe job ends when the shell does. With --job, the shell joins a job "
                "that runs\nalready, and leaving it ends nothing.",
       .options = demand_options(job) + std::vector{local} + of_running,
       .examples = "muster shell -N 2 --time 30m\nmuster shell --gpus 1 python3\nmuster shell "
                   "--job 27 --node n3 top",
       .operand_ends_options = true},
      arguments);
  if (!line) return command::complain(line.error());
  if (line->empty()) *line = {shell_of(os::own_environment())};
  if (running && job != unasked) {
    return command::complain({.cause = "with --job, the shell has what that job was given",
                              .remedy = "leave out the options that ask for resources"});
  }
  if (running) return shell_in_job(*running, node, *line);
  if (!node.empty()) return command::complain({.cause = "--node goes with --job"});
  os::prepare_standard_streams();
  auto cluster = command::open_cluster();
  if (!cluster) return command::complain(cluster.error(), command::kRefused);
  auto listener = command::listen_for_terminal(*cluster);
  if (!listener) return command::complain(listener.error(), command::kRefused);
  const client::Script script{.saved = fmt::format("#!/bin/sh\nexec {} cluster terminal \"$@\"\n",
                                                   shell_quote(os::installed_file("muster")))};
  const auto submitted = command::submit_request(
      *cluster, {.spec = job, .arguments = *line}, script,
      {.is_local = is_local,
       .variables = {{command::kTerminalVariable, ticket_line(listener->ticket)}}});
  if (!submitted) return command::give_up(*cluster, submitted.error());
  for (const std::string& warning : submitted->warnings) command::say("warning: " + warning);

  const auto exit_code =
      command::run_console(*cluster, submitted->id, /*owns_job=*/true, std::move(*listener));
  return exit_code ? *exit_code : std::max(command::await_jobs(*cluster, {{submitted->id}}), 1);
}

}  // namespace muster::cli
