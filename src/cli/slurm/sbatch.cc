#include <fmt/core.h>

#include "cli/cluster/ordering.h"
#include "cli/cluster/session.h"
#include "cli/shim/listing.h"
#include "cli/shim/shim.h"
#include "cli/slurm/commands.h"
#include "os/self.h"
#include "request/dialect/slurm_options.h"

namespace muster::cli::slurm {
namespace {

Result<Script> script_of(const request::slurm::BatchLine& line) {
  if (!line.wrap) return read_script(line.operands.empty() ? "" : line.operands.front());
  if (!line.operands.empty()) {
    return fail({.cause = "Script arguments not permitted with --wrap option"});
  }
  return Script{.name = "wrap", .saved = fmt::format("#!/bin/sh\n{}\n", *line.wrap)};
}

/// The highest of an array's, and 1 after a signal.
int await_exit_code(client::Client& cluster, JobId id) {
  int exit_code = await_jobs(cluster, {{id}}) == 0 ? 0 : 1;
  for (const client::JobView& view :
       jobs_named(cluster, {id}).value_or(std::vector<client::JobView>{})) {
    if (view.job.status) exit_code = std::max(exit_code, view.job.status->code);
  }
  return exit_code;
}

}  // namespace

int sbatch(const Strings& arguments) {
  const Shim shim("sbatch", "[OPTIONS] [SCRIPT [ARGUMENTS]]");
  shim.answer_questions(arguments, request::slurm::list_batch_flags());
  const Environment environment = os::own_environment();
  const request::Caller caller{environment, os::now()};
  const auto line = request::slurm::read_batch_line(arguments, caller);
  if (!line) return shim.fail(line.error(), kBadOption);
  const auto script = script_of(*line);
  if (!script) return shim.fail(script.error());
  auto order = request::slurm::read_batch_order(line->wrap ? "" : script->saved, script->name,
                                                arguments, caller);
  if (!order) {
    return shim.fail(order.error(),
                     order.error().kind == Error::Kind::kContradiction ? 1 : kBadOption);
  }
  shim.warn(order->warnings);
  if (line->wrap && order->job.name.empty()) order->job.name = "wrap";
  if (!line->operands.empty())
    order->arguments.assign(line->operands.begin() + 1, line->operands.end());
  if (order->is_test) {
    shim.say("the request is well formed; muster submit --dry-run shows how it is understood");
    return 0;
  }

  auto cluster = shim.open_cluster();
  if (!cluster) return shim.fail(cluster.error());
  auto submitted = place_order(*cluster, *order, *script);
  if (!submitted)
    return shim.fail({.cause = "Batch job submission failed: " + submitted.error().text()});
  shim.warn(submitted->warnings);
  if (!order->is_quiet) {
    fmt::print("{}{}\n", order->is_parsable ? "" : "Submitted batch job ", number(submitted->id));
  }
  std::fflush(stdout);
  return order->wait ? await_exit_code(*cluster, submitted->id) : 0;
}

}  // namespace muster::cli::slurm
