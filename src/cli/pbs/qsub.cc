#include <fmt/core.h>

#include "cli/cluster/ordering.h"
#include "cli/cluster/session.h"
#include "cli/cluster/terminal.h"
#include "cli/pbs/commands.h"
#include "cli/pbs/listed_jobs.h"
#include "cli/shim/allocation.h"
#include "os/self.h"
#include "request/dialect/pbs_options.h"

namespace muster::cli::pbs {
namespace {

/// PBS Pro's "qsub -- PROGRAM ARGUMENTS".
Script script_running(const Strings& command) {
  Strings quoted;
  for (const std::string& word : command) quoted.push_back(shell_quote(word));
  return {.name = "stdin", .saved = fmt::format("#!/bin/sh\nexec {}\n", join(quoted, " "))};
}

int run_interactively(const Shim& shim, Server& server, const request::Order& order,
                      Strings command) {
  const auto say = [&](std::string_view before, JobId id, std::string_view after) {
    fmt::print("qsub: {} {} {}\n", before, server.id_of({id}), after);
    std::fflush(stdout);
  };
  auto allocation =
      Allocation::obtain(shim, server.cluster, order, std::nullopt, [&](auto news, JobId id) {
        if (news == Allocation::News::kSubmitted) say("waiting for job", id, "to start");
      });
  if (!allocation) return shim.fail(allocation.error());
  const store::JobRecord& job = allocation->job();
  say("job", job.id, "ready\n");
  if (command.empty())
    command = {order.shell.empty() ? shell_of(os::own_environment()) : order.shell};
  const auto exit_code = open_terminal_in(server.cluster, job.id, job.seats.front().node, command);
  allocation->release(exit_code == 0);
  say("job", job.id, "completed");
  return exit_code ? *exit_code : shim.fail(exit_code.error());
}

}  // namespace

int qsub(const Strings& arguments) {
  const Shim shim("qsub", "[OPTIONS] [SCRIPT | -- PROGRAM [ARGUMENTS]]");
  shim.answer_questions(arguments, request::pbs::list_qsub_flags());
  const Environment environment = os::own_environment();
  const request::Caller caller{environment, os::now()};
  const auto operands = request::pbs::read_operands(arguments, caller);
  const auto by_line = request::pbs::read_order("", "", arguments, caller);
  if (!operands || !by_line)
    return shim.fail(operands ? by_line.error() : operands.error(), kBadUsage);
  const bool is_command = std::ranges::count(arguments, "--") != 0 ||
                          (by_line->is_interactive && std::ranges::count(arguments, "-x") != 0);
  if (operands->size() > 1 && !is_command) {
    return shim.fail({.cause = fmt::format("'{}' follows the script", (*operands)[1]),
                      .remedy = "pass a script its arguments with -F"},
                     kBadUsage);
  }
  const auto script = is_command ? script_running(*operands)
                      : operands->empty() && by_line->is_interactive
                          ? Script{}
                          : read_script(operands->empty() ? "" : operands->front());
  if (!script) return shim.fail(script.error());
  const auto order = request::pbs::read_order(script->saved, script->name, arguments, caller);
  if (!order) return shim.fail(order.error(), kBadUsage);
  shim.warn(order->warnings);

  auto server = Server::open(shim, /*starts_cluster=*/true);
  if (!server) return shim.fail(server.error());
  if (order->is_interactive) {
    return run_interactively(shim, *server, *order, is_command ? *operands : Strings{});
  }
  const auto submitted = place_order(server->cluster, *order, *script);
  if (!submitted) return shim.fail(submitted.error());
  shim.warn(submitted->warnings);
  if (!order->is_quiet)
    fmt::print("{}\n", server->id_of({submitted->id}, !order->job.array.empty()));
  std::fflush(stdout);
  return order->wait ? await_jobs(server->cluster, {{submitted->id}}) : 0;
}

}  // namespace muster::cli::pbs
