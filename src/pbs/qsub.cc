#include <fmt/core.h>

#include "command/allocation.h"
#include "command/console.h"
#include "command/session.h"
#include "command/submit.h"
#include "dialect/pbs_options.h"
#include "os/self.h"
#include "pbs/commands.h"
#include "pbs/listed_jobs.h"

namespace muster::pbs {
namespace {

/// PBS Pro's "qsub -- PROGRAM ARGUMENTS".
client::Script script_running(const Strings& command) {
  Strings quoted;
  for (const std::string& word : command) quoted.push_back(shell_quote(word));
  return {.name = "stdin", .saved = fmt::format("#!/bin/sh\nexec {}\n", join(quoted, " "))};
}

int run_interactively(const command::Shim& shim, Server& server, const dialect::Request& request,
                      Strings command) {
  const auto say = [&](std::string_view before, JobId id, std::string_view after) {
    fmt::print("qsub: {} {} {}\n", before, server.id_of({id}), after);
    std::fflush(stdout);
  };
  auto allocation = command::InteractiveJob::obtain(
      shim, server.cluster, request, std::nullopt, [&](auto progress, JobId id) {
        if (progress == command::InteractiveJob::Progress::kSubmitted)
          say("waiting for job", id, "to start");
      });
  if (!allocation) return shim.fail(allocation.error());
  const model::Job& job = allocation->job();
  say("job", job.id, "ready\n");
  if (command.empty())
    command = {request.shell.empty() ? shell_of(os::own_environment()) : request.shell};
  const auto exit_code = command::open_terminal_in(server.cluster, job.id,
                                                   job.attempt().allocation.front().node, command);
  allocation->release(exit_code == 0);
  say("job", job.id, "completed");
  return exit_code ? *exit_code : shim.fail(exit_code.error());
}

}  // namespace

int qsub(const Strings& arguments) {
  const command::Shim shim("qsub", "[OPTIONS] [SCRIPT | -- PROGRAM [ARGUMENTS]]");
  shim.answer_questions(arguments, dialect::pbs::list_qsub_flags());
  const Environment environment = os::own_environment();
  const dialect::Context context{environment, os::now()};
  const auto operands = dialect::pbs::read_operands(arguments, context);
  const auto by_line = dialect::pbs::read_request("", "", arguments, context);
  if (!operands || !by_line)
    return shim.fail(operands ? by_line.error() : operands.error(), command::kBadUsage);
  const bool is_command = std::ranges::count(arguments, "--") != 0 ||
                          (by_line->is_interactive && std::ranges::count(arguments, "-x") != 0);
  if (operands->size() > 1 && !is_command) {
    return shim.fail({.cause = fmt::format("'{}' follows the script", (*operands)[1]),
                      .remedy = "pass a script its arguments with -F"},
                     command::kBadUsage);
  }
  const auto script = is_command ? script_running(*operands)
                      : operands->empty() && by_line->is_interactive
                          ? client::Script{}
                          : command::read_script(operands->empty() ? "" : operands->front());
  if (!script) return shim.fail(script.error());
  const auto request = dialect::pbs::read_request(script->saved, script->name, arguments, context);
  if (!request) return shim.fail(request.error(), command::kBadUsage);
  shim.warn(request->warnings);

  auto server = Server::open(shim, /*starts_cluster=*/true);
  if (!server) return shim.fail(server.error());
  if (request->is_interactive) {
    return run_interactively(shim, *server, *request, is_command ? *operands : Strings{});
  }
  const auto submitted = command::submit_request(server->cluster, *request, *script);
  if (!submitted) return shim.fail(submitted.error());
  shim.warn(submitted->warnings);
  if (!request->is_quiet)
    fmt::print("{}\n", server->id_of({submitted->id}, !request->spec.array.empty()));
  std::fflush(stdout);
  return request->wait ? command::await_jobs(server->cluster, {{submitted->id}}) : 0;
}

}  // namespace muster::pbs
