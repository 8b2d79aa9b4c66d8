#include "command/submit.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/host_list.h"
#include "cli/cluster/commands.h"
#include "cli/cluster/job_options.h"
#include "command/launch_options.h"
#include "command/session.h"
#include "dialect/directives.h"
#include "dialect/pbs_options.h"
#include "dialect/slurm_options.h"
#include "model/container.h"
#include "model/spec_text.h"
#include "os/self.h"
#include "schedule/placement.h"

namespace muster::cli {
namespace {

struct Options {
  std::optional<std::string> wrapped;
  std::optional<std::string> token;
  std::optional<model::Dialect> dialect;
  Environment container;
  bool as_json = false;
  bool waits = false;
  bool is_dry_run = false;
  bool is_local = false;
};

Result<model::Dialect> parse_dialect(std::string_view text) {
  if (text == "slurm") return model::Dialect::kSlurm;
  if (text == "pbs") return model::Dialect::kPbs;
  return fail(
      {.cause = fmt::format("'{}' is not a dialect", text), .remedy = "choose slurm or pbs"});
}

command::Syntax syntax_of(model::JobSpec& job, Options& options) {
  const std::vector<command::Option> own{
      {"wrap", 0, "COMMAND", "run a shell command, in place of a script",
       command::set_text(options.wrapped)},
      {"wait", 'W', "", "wait for the job, and exit as it did", command::set_flag(options.waits)},
      {"dry-run", 0, "", "show how the request is understood, and stop",
       command::set_flag(options.is_dry_run)},
      {"dialect", 0, "slurm|pbs", "whose directives to read (default: those that it has)",
       command::set_parsed(options.dialect, parse_dialect)},
      {"json", 0, "", "print JSON", command::set_flag(options.as_json)},
      {"token", 0, "TEXT", "make no second job if one was submitted with TEXT",
       command::set_text(options.token)},
      {"local", 0, "", "use the personal cluster even at a Slurm or PBS site",
       command::set_flag(options.is_local)},
  };
  return {
      .command = "muster submit",
      .usage = "[OPTIONS] SCRIPT [ARGUMENTS] | --wrap COMMAND",
      .about =
          "Queues a job, and prints its id once it is safely on disk. The script is copied, and\n"
          "runs with your present environment and directory. SCRIPT may be - for stdin.",
      .options = demand_options(job) + behaviour_options(job) +
                 command::container_options(options.container) + own,
      .examples =
          "muster submit -n 64 --time 2h solve.sh\n"
          "muster submit --array 1-100%10 --wrap './fit $MUSTER_ARRAY_INDEX'\n"
          "muster submit --after 12 --mail-on end plot.sh",
      .operand_ends_options = true};
}

Result<client::Script> script_of(const Options& options, const Strings& operands) {
  if (options.wrapped) {
    if (!operands.empty()) {
      return fail({.cause = fmt::format("'{}' follows a wrapped command", operands[0]),
                   .remedy = "put the whole command in quotes"});
    }
    if (trim(*options.wrapped).empty()) return fail({.cause = "the command to wrap is empty"});
    return client::Script{.name = "wrap",
                          .saved = fmt::format("#!/bin/sh\n{}\n", *options.wrapped)};
  }
  if (operands.empty()) {
    return fail(
        {.cause = "there is nothing to run", .remedy = "name a script, or use --wrap COMMAND"});
  }
  auto script = command::read_script(operands[0]);
  if (!script)
    script.error().remedy = "to run a program and not a script, use --wrap 'PROGRAM ARGS'";
  return script;
}

/// The script's directives, overridden by our own options.
Result<dialect::Request> request_of(const client::Script& script, Options options,
                                    const Strings& arguments) {
  using model::Dialect;
  const Environment stated_container = options.container;
  const Dialect dialect = options.dialect.value_or(
      options.wrapped ? Dialect::kNative : dialect::dialect_of(script.saved));
  const Environment environment = os::own_environment();
  const dialect::Context context{environment, os::now()};
  auto request = dialect == Dialect::kSlurm
                     ? dialect::slurm::read_batch_request(script.saved, script.name, {}, context)
                 : dialect == Dialect::kPbs
                     ? dialect::pbs::read_request(script.saved, script.name, {}, context)
                     : dialect::Request{};
  if (!request) return request;
  model::JobSpec& job = request->spec;
  const auto per_node = std::exchange(job.first().per_node.memory_mib, std::nullopt);
  const auto per_cpu = std::exchange(job.first().memory_per_cpu_mib, std::nullopt);
  const Strings operands =
      command::parse_options(syntax_of(job, options), arguments).value_or(Strings{});
  if (!job.first().per_node.memory_mib && !job.first().memory_per_cpu_mib) {
    job.first().per_node.memory_mib = per_node;
    job.first().memory_per_cpu_mib = per_cpu;
  }
  override_with(request->container, stated_container);
  if (job.checkpoint && !model::image_in(request->container).empty())
    return fail({.cause = "--checkpoint cannot save a container", .remedy = "leave one out"});
  model::Component& part = job.first();
  if (job.checkpoint && part.tasks > 1U && !part.nodes) part.nodes = 1;
  if (operands.size() > 1) request->arguments.assign(operands.begin() + 1, operands.end());
  if (job.name.empty()) job.name = base_name(script.name);
  return validate(job)
      .and_then([&] { return validate(model::Payload{model::as_runnable_script(script.saved)}); })
      .map([&] { return *request; });
}

void describe(const model::JobSpec& job) {
  const schedule::Shape shape = schedule::shape_of(job.first(), model::Arrangement::kScatter);
  fmt::print("{} of {} on {}\n", count_of(shape.tasks, "task"),
             count_of(shape.cpus_per_task, "CPU"),
             shape.nodes == 0 ? "as few nodes as will do" : count_of(shape.nodes, "node"));
  const Json::Object unstated = to_json(model::JobSpec{});
  const Json::Object stated = to_json(job);
  for (std::size_t i = 0; i < stated.size(); ++i) {
    const auto& [key, value] = stated[i];
    const std::string text = value.text();
    if (text == unstated[i].second.text()) continue;
    const auto* plain = std::get_if<std::string>(&value.value());
    const auto parts = words(text);
    const std::string shown = key == "array"     ? fold_numbers(job.array)
                              : plain != nullptr ? *plain
                                                 : join(Strings(parts.begin(), parts.end()), " ");
    fmt::print("  {:<21}{}\n", key, printable(shown));
  }
}

}  // namespace

int submit(const Strings& arguments) {
  model::JobSpec job;
  Options options;
  const auto script =
      command::parse_options(syntax_of(job, options), arguments)
          .and_then([&](const Strings& operands) { return script_of(options, operands); });
  if (!script) return command::complain(script.error());
  const auto request = request_of(*script, options, arguments);
  if (!request) return command::complain(request.error());
  for (const std::string& warning : request->warnings) command::say("warning: " + warning);
  if (options.is_dry_run) {
    options.as_json ? fmt::print("{}", Json(to_json(request->spec)).text())
                    : describe(request->spec);
    return 0;
  }
  if (!job.mail_to.empty() && !request->spec.mail_on.any()) {
    command::say("warning: no mail will be sent without --mail-on");
  }

  auto cluster = command::open_cluster();
  if (!cluster) return command::complain(cluster.error(), command::kRefused);
  const auto submitted =
      command::submit_request(*cluster, *request, *script, {options.token, options.is_local});
  if (!submitted) return command::give_up(*cluster, submitted.error());
  for (const std::string& warning : submitted->warnings) command::say("warning: " + warning);
  const auto id = number(submitted->id);
  fmt::print("{}",
             options.as_json ? Json(Json::Object{{"id", id}}).text() : fmt::format("{}\n", id));
  std::fflush(stdout);
  return options.waits || request->wait ? command::await_jobs(*cluster, {{submitted->id}}) : 0;
}

}  // namespace muster::cli
