#include <fmt/core.h>

#include "cli/cluster/commands.h"
#include "cli/cluster/job_options.h"
#include "command/console.h"
#include "command/session.h"
#include "command/submit.h"
#include "command/terminal.h"
#include "os/self.h"

namespace muster::cli {

int shell(const Strings& arguments) {
  model::JobSpec job{.name = "shell", .stdout_path = "/dev/null", .requeue = false};
  bool is_local = false;
  const command::Option local{"local", 0, "",
                              "use the personal cluster even at a Slurm or PBS site",
                              command::set_flag(is_local)};
  auto line = command::parse_options(
      {.command = "muster shell",
       .usage = "[OPTIONS] [COMMAND...]",
       .about = "Queues a job that is your shell, or COMMAND, on a terminal on its "
                "first node.\nThe job ends when the shell does.",
       .options = demand_options(job) + std::vector{local},
       .examples = "muster shell -N 2 --time 30m\nmuster shell --gpus 1 python3",
       .operand_ends_options = true},
      arguments);
  if (!line) return command::complain(line.error());
  if (line->empty()) *line = {shell_of(os::own_environment())};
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
