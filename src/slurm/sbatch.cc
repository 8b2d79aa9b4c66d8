#include <fmt/core.h>

#include "client/listing.h"
#include "command/session.h"
#include "command/shim.h"
#include "command/submit.h"
#include "dialect/slurm_options.h"
#include "os/self.h"
#include "slurm/commands.h"
#include "slurm/refusals.h"
#include "slurm/test_only.h"

namespace muster::slurm {
namespace {

Result<client::Script> script_of(const dialect::slurm::BatchLine& line) {
  if (!line.wrap) return command::read_script(line.operands.empty() ? "" : line.operands.front());
  if (!line.operands.empty()) {
    return fail({.cause = "Script arguments not permitted with --wrap option"});
  }
  return client::Script{.name = "wrap", .saved = fmt::format("#!/bin/sh\n{}\n", *line.wrap)};
}

/// Waits for the job, and gives its exit code: the highest of an array's, and 1 after a signal.
int await_exit_code(client::Client& cluster, JobId id) {
  int exit_code = command::await_jobs(cluster, {{id}}) == 0 ? 0 : 1;
  for (const protocol::JobView& view :
       client::entries_named(cluster, {id}).value_or(client::Entries{})) {
    if (view.job.attempt().status) exit_code = std::max(exit_code, view.job.attempt().status->code);
  }
  return exit_code;
}

}  // namespace

int sbatch(const Strings& arguments) {
  const command::Shim shim("sbatch", "[OPTIONS] [SCRIPT [ARGUMENTS]]");
  shim.answer_questions(arguments, dialect::slurm::list_batch_flags());
  const Environment environment = os::own_environment();
  const dialect::Context context{environment, os::now()};
  const auto line = dialect::slurm::read_batch_line(arguments, context);
  if (!line) return shim.fail(line.error(), kBadOption);
  const auto script = script_of(*line);
  if (!script) return shim.fail(script.error());
  auto request = dialect::slurm::read_batch_request(line->wrap ? "" : script->saved, script->name,
                                                    arguments, context);
  if (!request) {
    return shim.fail(request.error(),
                     request.error().kind == Error::Kind::kContradiction ? 1 : kBadOption);
  }
  shim.warn(request->warnings);
  if (line->wrap && request->spec.name.empty()) request->spec.name = "wrap";
  if (!line->operands.empty())
    request->arguments.assign(line->operands.begin() + 1, line->operands.end());
  if (request->is_test) return foretell_start(shim, *request, *script);

  auto cluster = shim.open_cluster();
  if (!cluster) return shim.fail(cluster.error());
  auto submitted = command::submit_request(*cluster, *request, *script);
  if (!submitted)
    return shim.fail(as_slurm_refuses("Batch job submission failed", submitted.error()));
  shim.warn(submitted->warnings);
  if (!request->is_quiet) {
    fmt::print("{}{}\n", request->is_parsable ? "" : "Submitted batch job ", number(submitted->id));
  }
  std::fflush(stdout);
  return request->wait ? await_exit_code(*cluster, submitted->id) : 0;
}

}  // namespace muster::slurm
